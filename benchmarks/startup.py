"""How long whole commands take to answer."""

from benchmarks.harness import time_command


def run() -> None:
    time_command("--help", "--help", rounds=5)
    time_command("route, warm", "route", "hypercube:10", "@0", "@1023", "-r", "sra", "--fail", "links:0.2", rounds=5)
    routers = ("-r", "sra", "-r", "greedy", "-r", "dfs")
    time_command("first sweep of three routers, with compilation", "sweep", "hypercube:10", *routers, cold=True)
