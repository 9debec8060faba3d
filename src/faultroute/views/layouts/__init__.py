"""Where nodes, links, routes and labels go in a picture. Drawings and the explorer share all of it."""

from typing import Literal

LayoutName = Literal["auto", "tiers", "circle", "force"]
