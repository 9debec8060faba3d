"""The arguments and options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from faultroute.support.catalog import Catalog

if TYPE_CHECKING:
    from faultroute.graph.faults import Faults
    from faultroute.graph.network import Network


def _names(package: str) -> str:
    """List a catalog's entries without importing its layer, which would load Numba."""
    return ", ".join(Catalog("", f"faultroute.{package}").names())


NETWORK_HELP = (
    f"A file (- for standard input), my_family.py:8, or a spec such as torus:8x8: {_names('topologies.families')}."
)
ROUTER_HELP = f"A router, with any options, or my_router.py: {_names('routers.algorithms')}."
MODEL_HELP = f"The fault model: {_names('faults.models')}."

NetworkArgument = Annotated[str, Parameter(help=NETWORK_HELP, allow_leading_hyphen=True)]
Format = Annotated[str | None, Parameter(help=f"The file's format, if the guess is wrong: {_names('formats.codecs')}.")]
Router = Annotated[str, Parameter(name=["--router", "-r"], help=ROUTER_HELP)]
Routers = Annotated[
    tuple[str, ...], Parameter(name=["--router", "-r"], help=f"Repeatable. {ROUTER_HELP}", show_default=False)
]
Interpret = Annotated[bool, Parameter(help="Run routers as plain Python, for a debugger or print.", show_default=False)]
Json = Annotated[bool, Parameter(help="Print one JSON document.", show_default=False)]


@Parameter(name="*", group="Faults", show_default=False)
@dataclass(frozen=True)
class FaultOptions:
    fail_node: Annotated[tuple[str, ...], Parameter(help="Fail a switch. Repeatable.")] = ()
    fail_link: Annotated[
        tuple[tuple[str, str], ...], Parameter(help="Fail every cable between two switches. Repeatable.")
    ] = ()
    fail_port: Annotated[
        tuple[tuple[str, int], ...], Parameter(help="Fail the cable on a switch's port. Repeatable.")
    ] = ()
    fail_file: Annotated[Path | None, Parameter(help="Fail the node or link on each row of a file.")] = None
    fail: Annotated[str | None, Parameter(help="Fail at random, as in links:0.05 or nodes:count=3.")] = None
    seed: Annotated[int, Parameter(help="Seeds every random choice.", show_default=True)] = 0

    def apply(self, network: "Network") -> "Faults":
        from faultroute.faults.explicit import fail

        return fail(
            network,
            nodes=self.fail_node,
            links=self.fail_link,
            ports=self.fail_port,
            file=self.fail_file,
            random=self.fail,
            seed=self.seed,
        )


NO_FAULTS = FaultOptions()
