"""Layers. Users import them from `ssagraph.nn`."""
