"""How a sweep's cost follows threads, trials and nodes."""

import faultroute as fr
from benchmarks.harness import compare, seconds, time_command

ROUTERS = ("-r", "sra", "-r", "greedy")


def run() -> None:
    def on(workers: int) -> float:
        return seconds(
            lambda: fr.sweep("hypercube:10", ["sra", "greedy"], rates=0.4, trials=2_000_000, workers=workers)
        )

    compare("two threads against one", lambda: on(2), lambda: on(1))
    for trials in (10**5, 10**6, 10**7, 10**8):
        time_command(
            f"hypercube:10, {trials:,} trials",
            "sweep",
            "hypercube:10",
            *ROUTERS,
            "--rates=0.3",
            f"--trials={trials}",
            rounds=1,
        )
    for network in ("hypercube:14", "hypercube:17", "hypercube:20"):
        time_command(
            f"{network}, 100,000 trials", "sweep", network, *ROUTERS, "--rates=0.3", "--trials=100000", rounds=1
        )
    for network in ("torus:100x100", "torus:316x316", "torus:1000x1000"):
        time_command(f"{network}, greedy, 10,000 trials", "sweep", network, "-r", "greedy", "--rates=0.01", rounds=1)
