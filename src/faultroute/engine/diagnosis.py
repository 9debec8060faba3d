"""Saying in a few lines what went wrong inside a router."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from faultroute.engine.compile_errors import INTERPRET_HINT, compile_failure
from faultroute.engine.walk_kernel import BAD_PORT, LAST_NODE, LAST_PORT, NOTHING_RETURNED, TOO_LONG, Batch, Scratch
from faultroute.routers.loading import Router
from faultroute.support.errors import InputError, RouterError
from faultroute.support.user_code import blamed_on


def mishandled(router: Router, batch: Batch, scratch: Scratch) -> RouterError:
    """Return the error for the message at which a walk stopped short."""
    labels = router.network.labels
    [[row, column]] = np.argwhere(batch.outcomes >= BAD_PORT)
    source, target = (labels[batch.endpoint_nodes[ends[row, column]]] for ends in (batch.sources, batch.targets))
    node, port = scratch.counters[LAST_NODE], scratch.counters[LAST_PORT]
    degree = router.network.degrees[node]
    if batch.outcomes[row, column] == TOO_LONG:
        problem = f"passed the cap of {scratch.hop_cap:,} hops"
    elif port == NOTHING_RETURNED:
        problem = f"returned None at node {labels[node]}, not a port or DROP"
    elif 0 <= port < degree:
        problem = f"chose port {port} at node {labels[node]}, but its link is dead"
    else:
        problem = f"chose port {port} at node {labels[node]}, which has {degree} ports, numbered from 0"
    return RouterError(f"router {router.name} {problem} (message from {source} to {target})")


@contextmanager
def reported(router: Router, *, interpreted: bool) -> Iterator[None]:
    """Turn a failure in a user's router into a short error. One in a built-in router keeps its traceback."""
    try:
        with blamed_on(router.user_file, RouterError):
            yield
    except Exception as error:
        if router.user_file is None or isinstance(error, InputError | MemoryError):
            raise
        if isinstance(error, NumbaError | UnsupportedBytecodeError):
            raise RouterError(compile_failure(router, str(error))) from error
        hint = "" if interpreted else f"; {INTERPRET_HINT}, and gives the line"
        raise RouterError(f"router {router.name} raised {type(error).__name__}: {error}{hint}") from error
