"""Tools that emit the loop IR, for the lowering and for every transformation."""
