"""Settings of the whole process, which the command line may make and a library may not."""

import gc
import os
from collections.abc import Sequence
from contextlib import suppress

lazy from dataset_split.options.declarations import OPTIONS

_SMALL_BYTES = 1 << 20


def tune_process() -> None:
    """Make the process quicker. No result depends on this. Call it before NumPy is imported."""
    # The optimiser's matrices are small: BLAS threads would only cost start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000, 10_000)  # imports and large plans make many objects that last, and no garbage


def limit_arrow_threads(thread_count: str | None) -> None:
    """Limit Arrow's CPU and I/O thread pools to `thread_count`, the unparsed value of --threads.

    Call it before pyarrow is imported. An invalid value is ignored here, and rejected by the option parser.
    """
    if thread_count is None:
        return
    with suppress(ValueError):
        pool_size = str(OPTIONS["threads"].parse(thread_count))
        os.environ["OMP_NUM_THREADS"] = pool_size  # Arrow sizes its CPU pool from this variable.
        os.environ["ARROW_IO_THREADS"] = pool_size


def tune_for(paths: Sequence[str]) -> None:
    """Call this before pyarrow is imported. Its own allocator takes as long to start as a small file takes to split."""
    with suppress(OSError, ValueError):
        if all(map(os.path.isfile, paths)) and sum(map(os.path.getsize, paths)) < _SMALL_BYTES:
            os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
