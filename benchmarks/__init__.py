"""Each module times one job beside a peer, in the same run. ``python -m benchmarks [NAME...]`` runs them."""
