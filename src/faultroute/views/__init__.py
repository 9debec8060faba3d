"""Plots, drawings and the explorer."""
