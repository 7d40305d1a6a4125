"""Arrays in traced code: cells, views of them, their layout, and the handles that users' code holds."""
