"""The structure of a network, the scalability of a family, and embeddings."""
