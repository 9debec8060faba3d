"""The adjacency matrix of an overlapped cube, with the two cubes and their overlap shaded."""

from typing import TYPE_CHECKING

import numpy as np

from faultroute.topologies.families import ocube
from faultroute.views.style import COLORS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHADE = 0.25


def draw_adjacency(large: int, small: int, shared: int) -> "Figure":
    """Nodes go by part: those only in the larger cube, the shared ones, then those only in the smaller cube."""
    from matplotlib.figure import Figure
    from matplotlib.patches import Rectangle

    network = ocube.build(large, small, shared)
    outside_larger = ["1" in label[large:] for label in network.labels]
    order = np.argsort(outside_larger, kind="stable")
    places = np.argsort(order)
    figure = Figure(figsize=(6.4, 7.2), layout="constrained")
    axes = figure.subplots()
    overlap = 2**large - 2**shared
    blocks = ((0, large, COLORS[0], ""), (overlap, small, COLORS[4], ""), (overlap, shared, "black", "shared "))
    for first, dimension, color, role in blocks:
        corner, side, name = (first - 0.5, first - 0.5), 2**dimension, f"{role}{dimension}-cube"
        axes.add_patch(Rectangle(corner, side, side, facecolor=color, alpha=_SHADE, label=name))
    axes.scatter(
        places[network.channel_nodes], places[network.neighbors], marker="s", s=36, color="black", label="link"
    )
    labels, limits = [network.labels[node] for node in order], (-0.5, network.node_count - 0.5)
    axes.set_xticks(range(len(labels)), labels, rotation=90, fontsize=7, family="monospace")
    axes.set_yticks(range(len(labels)), labels, fontsize=7, family="monospace")
    axes.set(xlim=limits, ylim=limits[::-1], aspect="equal", title=f"ocube:{large},{small},{shared}")
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return figure
