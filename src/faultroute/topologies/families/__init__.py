"""One module per family. A module whose name starts with an underscore is a shared helper."""
