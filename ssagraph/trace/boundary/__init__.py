"""What enters a program and what leaves it: inputs, results, and changes that the caller sees."""
