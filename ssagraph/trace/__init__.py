"""What rewritten code runs against: array handles, views, NumPy's names, control flow and guards."""
