"""File formats, and turning a spec or a path into a network."""
