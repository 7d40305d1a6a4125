"""Lists, dicts, sets and objects whose contents only a run knows, kept in vectors."""
