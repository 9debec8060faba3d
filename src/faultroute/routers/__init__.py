"""The router contract, and the routers."""
