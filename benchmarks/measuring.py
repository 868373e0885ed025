"""Time and peak memory of one run of the command line."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil


def measure(title: str, *words: object) -> None:
    """Run a command, and print its duration and the peak memory of its largest single process."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen([sys.executable, "-m", "napari_gametes", *map(str, words)], stdout=subprocess.DEVNULL) as process:
        family = [process]
        for tick in range(10**9):
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                assert process.wait(0.05) == 0
                break
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children()] if tick % 20 == 0 else family
                peak = max(peak, *(member.memory_info().rss for member in family))
    print(f"{title}: {time.perf_counter() - start:.2f} s, {peak / 1e6:.0f} MB", flush=True)
