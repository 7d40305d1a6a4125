"""The rest of Python: calls, attributes, classes, comprehensions, patterns and simple statements."""
