"""Timing whole processes."""

import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

DATA = Path(os.environ.get("BENCH_DATA", Path(__file__).with_name("data")))
OUT = DATA / "out"
RUNS = int(os.environ.get("BENCH_RUNS", 5))
FEW_RUNS = min(RUNS, 3)
DSPLIT = str(Path(sys.executable).with_name("dsplit"))
_ENVIRONMENT = dict(os.environ)  # as it is now: starting a Dask cluster changes the allocator's settings in it

# A child's peak memory starts from its parent's, so a bare interpreter starts each command.
_TIMER = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    written: int

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def once(command: list) -> Cost:
    shutil.rmtree(OUT, ignore_errors=True)
    timed = [sys.executable, "-S", "-c", _TIMER, *map(str, command)]
    done = subprocess.run(timed, capture_output=True, text=True, env=_ENVIRONMENT)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    seconds, peak = map(float, done.stdout.split())
    return Cost(seconds, peak / 1e6, sum(path.stat().st_size for path in OUT.rglob("*") if path.is_file()))


def in_turn(commands: dict[str, list], runs: int = RUNS) -> dict[str, Cost]:
    """Median time and highest peak memory, with the commands taking turns."""
    rounds = [[once(command) for command in commands.values()] for _ in range(runs)]
    return {
        name: Cost(statistics.median(c.seconds for c in costs), max(c.megabytes for c in costs), costs[-1].written)
        for name, costs in zip(commands, zip(*rounds, strict=True), strict=True)
    }


def dsplit(strategy: str, data: Path, *options: object) -> list:
    return [DSPLIT, strategy, data, *options, "-o", OUT]


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells: str) -> None:
    row(*cells)
    print("|" + "---|" * len(cells))
