"""Static mode. Users import it from `ssagraph.static`."""
