"""Rerunning all five papers at full size, with their pages and figures."""

import tempfile

from benchmarks.harness import time_command


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        time_command("reproduce all", "reproduce", "all", "--out", folder, rounds=1)
