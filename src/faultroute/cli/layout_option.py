"""The option that `draw` and `explore` share."""

from typing import Annotated

from cyclopts import Parameter

from faultroute.views.layouts import LayoutName

Layout = Annotated[LayoutName, Parameter(help="How to place the nodes; auto suits the family.")]
