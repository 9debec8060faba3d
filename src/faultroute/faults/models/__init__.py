"""One module per fault model. A module whose name starts with an underscore is a shared helper."""
