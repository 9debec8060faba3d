"""One module per router. A module whose name starts with an underscore is a shared helper."""
