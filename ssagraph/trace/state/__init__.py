"""What one attempt at a trace keeps: its open constructs, its guards, and the values that it knows."""
