"""Families of networks, and building a member from its spec."""
