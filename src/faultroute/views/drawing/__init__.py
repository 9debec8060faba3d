"""Pictures of networks, with Matplotlib."""
