"""Forwarding tables, and building them."""
