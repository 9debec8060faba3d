"""How long work reports its progress."""

from collections.abc import Callable

Progress = Callable[[float, float], None]
"""Called from time to time with the work done and the work in all, in any one unit."""


def silent(done: float, total: float) -> None:
    """Report nothing."""
