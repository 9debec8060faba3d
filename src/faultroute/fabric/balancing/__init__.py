"""Complete, deadlock-free and balanced routes, as one tree for each destination."""
