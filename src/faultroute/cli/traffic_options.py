"""The options that say who sends to whom."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

if TYPE_CHECKING:
    from faultroute.graph.network import Network
    from faultroute.graph.traffic import Traffic

TRAFFIC_HELP = "all-to-all, shift[:BY], transpose, bit-reversal, permutation[:COUNT], or a CSV file."


@Parameter(name="*", group="Traffic", show_default=False)
@dataclass(frozen=True)
class TrafficOptions:
    traffic: Annotated[str, Parameter(help=TRAFFIC_HELP, show_default=True)] = "all-to-all"
    include: Annotated[
        tuple[str, ...], Parameter(help="Only hosts whose names match this pattern, such as 'gpu*', send. Repeatable.")
    ] = ()
    exclude: Annotated[tuple[str, ...], Parameter(help="Hosts whose names match do not send. Repeatable.")] = ()

    def apply(self, network: "Network", seed: int = 0) -> tuple["Network", "Traffic"]:
        """Return the network with the chosen hosts sending, and the traffic between them."""
        from faultroute.formats.traffic import load_traffic
        from faultroute.graph.selection import select_hosts

        selected = select_hosts(network, self.include, self.exclude)
        return selected, load_traffic(selected, self.traffic, seed)


ALL_PAIRS = TrafficOptions()
