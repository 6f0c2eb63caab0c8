"""The executor that hands tasks to a Dask cluster. Only keys, codes and hashes pass through the driver."""

import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

lazy import dask

from dataset_split.runtime.parallel import DEFAULT_THREAD_COUNT, Executor, Pace, Progress, keep_buffers
from dataset_split.util import DataError, SplitError, __version__, explained, optional, without_secrets

CONNECT_SECONDS = 10
IDLE_SECONDS = 60  # with no worker at all
# Dask has workers return freed memory at once, so that every block would fault its pages in again.
WORKER_MEMORY = frozendict({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})


class _Task:
    """Opaque to Dask, which would otherwise look inside tuples and dataclasses for tasks of its own."""

    def __init__(self, work: Callable[[Any, Pace], Any], item: Any) -> None:
        self.work, self.item, self.version = work, item, __version__


class _Outcome(NamedTuple):
    value: Any
    done: int
    error: SplitError | None = None


def _perform(task: _Task) -> _Outcome:
    done: list[int] = []
    keep_buffers()
    try:
        if task.version != __version__:
            raise SplitError(f"A worker has dsplit {__version__} and the driver {task.version}. Install one version.")
        with explained():
            return _Outcome(task.work(task.item, Pace(1, done.append)), sum(done))
    except SplitError as error:
        return _Outcome(None, 0, type(error)(str(error)))


class ClusterExecutor(Executor):
    """Runs each task on a worker of a Dask cluster."""

    is_remote = True

    def __init__(self, client: Any, address: str, threads: int | None, progress: Progress | None) -> None:
        super().__init__(threads, progress)
        self._client, self._address = client, without_secrets(address)

    def map[Item, Out](self, task: Callable[[Item, Pace], Out], items: Sequence[Item]) -> list[Out]:
        waiting: dict[Any, int] = {}
        results: dict[int, Out] = {}
        submitted = 0
        try:
            while len(results) < len(items):
                # A bounded window keeps the scheduler from holding every task's codes at once.
                while submitted < len(items) and len(waiting) < 256:
                    waiting[self._client.submit(_perform, _Task(task, items[submitted]), pure=False)] = submitted
                    submitted += 1
                finished = self._finished(list(waiting))
                for future, outcome in zip(finished, self._client.gather(finished), strict=True):
                    if outcome.error:
                        raise outcome.error
                    results[waiting.pop(future)] = outcome.value
                    self.advance(outcome.done)
        except SplitError, KeyboardInterrupt:
            self._drain(waiting)
            raise
        except Exception as error:  # Dask has no one base class for a lost scheduler or a failed worker
            raise self._lost(f"{type(error).__name__}: {error}") from error
        return [results[number] for number in range(len(items))]

    def _finished(self, futures: list[Any]) -> list[Any]:
        staffed = checked = time.monotonic()
        while not (finished := [future for future in futures if future.done()]):
            time.sleep(0.005)
            if (now := time.monotonic()) - checked < 1:
                continue
            checked = now
            if self._client.status != "running":
                raise self._lost("the scheduler is gone")
            if self._client.sync(self._client.scheduler.ncores, callback_timeout=3 * CONNECT_SECONDS):
                staffed = now
            elif now - staffed > IDLE_SECONDS:
                raise self._lost(f"it has had no worker for {IDLE_SECONDS} s")
        return finished

    def _drain(self, futures: dict[Any, int]) -> None:
        with suppress(Exception):
            self._client.cancel(list(futures))

    def _lost(self, cause: str) -> DataError:
        return DataError(
            f"The cluster at {self._address} failed ({without_secrets(cause)[:300]}). No split was written. "
            "Check that it is up and that its workers have dsplit, then run again."
        )


def _restore_environment(before: dict[str, str]) -> None:
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before)


@contextmanager
def connect(address: str, threads: int | None, progress: Progress | None) -> Iterator[Executor]:
    """An executor on the cluster at this address, or on a new "local" one that ends with the block."""
    distributed = optional("distributed", "cluster", "--scheduler")
    with ExitStack() as stack:
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):  # failures are worded here
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        quiet = {"distributed.admin.large-graph-warning-threshold": "1GB"}
        stack.enter_context(
            dask.config.set({"distributed.comm.timeouts.connect": f"{CONNECT_SECONDS}s", **quiet, **WORKER_MEMORY})
        )
        target = address
        if address == "local":
            stack.callback(_restore_environment, dict(os.environ))  # Dask sets its workers' variables here too
            target = stack.enter_context(
                distributed.LocalCluster(
                    n_workers=threads or DEFAULT_THREAD_COUNT,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
                    silence_logs=logging.CRITICAL,
                )
            )
        try:
            client = distributed.Client(target, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise DataError(f"No Dask scheduler answers at {without_secrets(address)}. Check --scheduler.") from error
        try:
            yield ClusterExecutor(client, address, threads, progress)
        finally:
            with suppress(Exception):
                client.close(timeout=CONNECT_SECONDS)
