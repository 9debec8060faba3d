"""Walks messages and judges them; link load and channel dependencies."""
