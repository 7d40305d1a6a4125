"""Lowers a planned program to the loop IR, and schedules it."""
