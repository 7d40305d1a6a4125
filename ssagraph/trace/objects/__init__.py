"""Python's own objects, as the tracer sees them: whose they are, what stands for them, what may change."""
