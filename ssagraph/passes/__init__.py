"""IR to IR: inference, derivatives, simplification, fusion and buffer assignment."""
