"""One sweep of OpenSM over a simulated fabric, and the dumps that it leaves."""

import os
import secrets
import subprocess
from pathlib import Path

PROGRAMS = ("ibsim", "ibsim-run", "opensm", "ibnetdiscover", "dump_fts", "ibdmchk")


def sweep(fabric: Path, folder: Path, *options: object) -> None:
    """Leave OpenSM's own dumps in `folder`, with ``ibnetdiscover.txt`` and ``dump_fts.txt`` from the switches."""
    places = {"OSM_CACHE_DIR": str(folder), "OSM_TMP_DIR": str(folder), "IBSIM_SOCKNAME": secrets.token_hex(6)}
    common = {"cwd": folder, "env": os.environ | places, "stdin": subprocess.DEVNULL}

    def run(*command: object) -> bytes:
        client = ["ibsim-run", *map(str, command)]
        return subprocess.run(client, capture_output=True, check=True, timeout=300, **common).stdout

    limits = ["-N", "4096", "-S", "2048", "-P", "65536"]
    with subprocess.Popen(["ibsim", "-s", "-n", *limits, fabric], stdout=subprocess.DEVNULL, **common) as simulator:
        try:
            run("opensm", "-o", "-e", "-t", 5000, "-f", "opensm.log", "-D", "0x43", "--dump_files_dir", ".", *options)
            for tool in ("ibnetdiscover", "dump_fts"):
                (folder / f"{tool}.txt").write_bytes(run(tool))
        finally:
            simulator.terminate()


def ibdmchk_finds_a_loop(folder: Path, *options: str) -> bool:
    """Read the verdict from the text, because ibdmchk crashes once it has given it."""
    inputs = ["-s", "opensm-subnet.lst", "-f", "opensm.fdbs", "-m", "opensm.mcfdbs"]
    report = subprocess.run(["ibdmchk", *inputs, *options], cwd=folder, capture_output=True, text=True).stdout
    found, none = "-E- credit loops in routing" in report, "-I- no credit loops found" in report
    if found == none:
        raise RuntimeError(f"ibdmchk gave no verdict:\n{report[-500:]}")
    return found
