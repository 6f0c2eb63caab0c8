"""python -m benchmarks [SUITE ...]"""

import os
import platform
import sys
from importlib import import_module
from importlib.metadata import version

SUITES = {
    "speed": "speed.against_peers",
    "links": "speed.links",
    "copies": "speed.copies",
    "entities": "leaks.entities",
    "scores": "leaks.scores",
    "looking": "leaks.looking",
    "near-duplicates": "leaks.near_duplicates",
    "folders": "kinds.folders",
    "many-files": "kinds.many_files",
    "json": "kinds.json_arrays",
    "in-memory": "kinds.in_memory",
    "balance": "balance.against_peers",
    "optimiser": "balance.timings",
    "options": "features.options",
    "formats": "features.formats",
    "reuse": "features.reuse",
    "shapes": "shapes.shapes",
    "cluster": "cluster.workers",
    "scale": "shapes.scale",
}

if __name__ == "__main__":
    chosen = sys.argv[1:] or [name for name in SUITES if name not in ("scale", "many-files")]  # 15 GB of disk each
    if unknown := set(chosen) - set(SUITES):
        sys.exit(f"No suite {unknown.pop()!r}. Choose from {', '.join(SUITES)}.")
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "pyarrow", "polars", "duckdb", "pandas", "scikit-learn")
    )
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {libraries}")
    for name in chosen:
        print(f"\n## {name}\n", flush=True)
        module, function = SUITES[name].split(".")
        getattr(import_module(f"benchmarks.{module}"), function)()
