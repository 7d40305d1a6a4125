"""Long Python containers of like items: one stand-in for the item at a position that only a run knows."""
