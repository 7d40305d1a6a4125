"""From array IR to array IR: simplification, derivatives and batching."""
