"""Which networks hold this many endpoints on these switches, and how they compare."""
