"""A list of results that shows itself in Jupyter."""

from typing import TypeVar

Row = TypeVar("Row")


class Rows(list[Row]):
    """One frozen dataclass for each row, in the order asked for. ``pandas.DataFrame(rows)`` makes a table of them."""
