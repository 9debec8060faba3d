"""One module per network file format. A module whose name starts with an underscore is a shared helper."""
