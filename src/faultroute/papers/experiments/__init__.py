"""One module per paper. A module whose name starts with an underscore is a shared helper."""
