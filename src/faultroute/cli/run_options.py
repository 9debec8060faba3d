"""Where a long command's work runs."""

from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from typing import Annotated

from cyclopts import Parameter

from faultroute.cli.output import note
from faultroute.support.errors import InputError

Workers = Annotated[int | None, Parameter(help="How many threads work; by default, one for each core.")]
Dask = Annotated[str | None, Parameter(help="Work on the Dask cluster whose scheduler has this address.")]

_CONNECT_SECONDS = 10


@contextmanager
def cluster(address: str | None) -> Iterator[Executor | None]:
    """Yield the executor that ``--dask`` names, if any."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError('--dask needs the cluster extra: in a clone, pip install ".[cluster]"') from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    if not client.nthreads():
        note(f"the scheduler at {address} has no workers yet; waiting for some")
    try:
        yield client.get_executor()
    except (KilledWorker, CancelledError) as error:
        raise InputError(f"the cluster at {address} gave up: {error}") from error
    finally:
        client.close(timeout=1)
