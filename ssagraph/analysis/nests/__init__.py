"""Facts about a program in the loop IR."""
