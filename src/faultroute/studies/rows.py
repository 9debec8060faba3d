"""A list of results that shows itself in Jupyter."""

from typing import TypeVar

Row = TypeVar("Row")


class Rows(list[Row]):
    """One frozen dataclass for each row, in the order asked for. ``pandas.DataFrame(rows)`` makes a table of them."""

    def _repr_html_(self) -> str | None:
        from faultroute.views.notebook import rows_html

        return rows_html(self)
