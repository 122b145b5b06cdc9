"""Runs a command, and measures its whole process tree."""

import contextlib
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil


def run_measured(
    command: Sequence[str], log: Path, interval: float = 1.0, env: Mapping[str, str] | None = None
) -> tuple[float, float]:
    """Returns the wall seconds and the peak GiB, with each shared page counted once where the system can tell."""
    peak, started = 0, time.perf_counter()
    with log.open("w") as output:
        process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT, env=env)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):  # processes come and go
                usage = [member.memory_full_info() for member in [process, *process.children(recursive=True)]]
                peak = max(peak, sum(getattr(memory, "pss", memory.rss) for memory in usage))
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(interval)
    if process.wait():
        sys.exit(log.read_text())
    return time.perf_counter() - started, peak / 2**30
