"""Where the time goes, kernel by kernel."""

import cProfile
import pstats
from collections.abc import Callable
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any

import faultroute as fr
from benchmarks.harness import data_file

LEAST_SHARE = 0.03
TORUS = Path(__file__).parents[1] / "tests" / "data" / "benchmark-fabrics" / "torus10-damaged.ibnetdiscover.gz"


class _ThisThread(Executor):
    """The profiler sees only the thread that started it."""

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(work(*arguments, **options))
        except Exception as error:
            future.set_exception(error)
        return future


def run() -> None:
    def sweep(network: Any, routers: list[str], **options: Any) -> Callable[[], object]:
        return lambda: fr.sweep(network, routers, executor=_ThisThread(), workers=1, **options)

    cube = "hypercube:10", ["sra", "greedy"]
    _profile("10-cube, one pair per fault set", sweep(*cube, rates=0.4, trials=100_000, pairs_per_set=1))
    _profile("10-cube, default", sweep(*cube, rates=0.4, trials=2_000_000))
    _profile("distances, 14-cube", lambda: fr.info("hypercube:14", faults=fr.fail("hypercube:14", random="links:0.1")))
    _profile("tables, 1,000-switch torus", lambda: fr.build_tables(TORUS))
    cogent = fr.load_network(data_file("networks/graphml/Cogentco.graphml"))
    _profile("Cogentco", sweep(cogent, ["shortest", "stale", "greedy"], rates="0:0.3:0.05", trials=200_000))


def _profile(title: str, work: Callable[[], object]) -> None:
    work()
    profiler = cProfile.Profile()
    profiler.runcall(work)
    stats = pstats.Stats(profiler)
    print(f"  {title}: {stats.total_tt:.1f} s")
    for (file, _, name), (_, _, own, *_) in sorted(stats.stats.items(), key=lambda item: -item[1][2]):
        if own >= LEAST_SHARE * stats.total_tt:
            print(f"    {own / stats.total_tt:4.0%} {Path(file).name}: {name}", flush=True)
