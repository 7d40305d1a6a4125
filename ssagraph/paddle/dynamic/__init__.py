"""Dynamic mode: each op runs at once, and is noted on a tape for the backward pass."""
