"""Threads over blocks. NumPy, Arrow and file I/O release the GIL, so threads are enough."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy, replace
from dataclasses import dataclass
from functools import cache

Progress = Callable[[str, int, int], None]  # stage, work done, work in all


DEFAULT_THREAD_COUNT = min(os.process_cpu_count() or 1, 8)


def block_bytes() -> int:
    """The size of a block of text. It changes no row's part."""
    return max(1, int(os.environ.get("DSPLIT_BLOCK_BYTES", 1 << 22)))


@cache
def keep_buffers() -> None:
    """Freeing one large buffer teaches glibc to keep smaller ones, which spares each block its page faults."""
    bytes(30 << 20)


@dataclass(frozen=True)
class Pace:
    """How one task may run, and where it reports the work that it has done."""

    threads: int = DEFAULT_THREAD_COUNT
    advance: Callable[[int], None] = lambda done: None


class _AbandonedError(Exception):
    """Another thread has failed."""


class Turns:
    """Lets blocks use each shared resource in block order, and different resources at once.

    Up to `room` bytes of work may be left for the thread that has the turn, so that a slow turn does not stop the rest.
    """

    def __init__(self, room: int = 0) -> None:
        self._next: dict[Hashable, int] = defaultdict(int)
        self._left: dict[tuple[Hashable, int], tuple[Callable[[], None], int]] = {}
        self._changed, self._room = threading.Condition(), room
        self.abandoned = False

    def run(self, resource: Hashable, number: int, work: Callable[[], None], size: int) -> None:
        """Have `work`, which holds `size` bytes, done after all the blocks before `number` have used the resource."""
        with self._changed:
            self._changed.wait_for(lambda: self.abandoned or self._next[resource] == number or size < self._room)
            self._left[resource, number] = work, size
            self._room -= size
            if self._next[resource] != number and not self.abandoned:
                return
        del work
        while self._do_next(resource):
            pass

    def _do_next(self, resource: Hashable) -> bool:
        """Do the work whose turn it is. Returns whether the next one was left to this thread too."""
        if self.abandoned:
            raise _AbandonedError
        work, size = self._left.pop((resource, self._next[resource]))
        work()
        with self._changed:
            self._next[resource] += 1
            self._room += size
            self._changed.notify_all()
            return (resource, self._next[resource]) in self._left

    def abandon(self) -> None:
        """Make every waiting thread give up."""
        with self._changed:
            self.abandoned = True
            self._changed.notify_all()


def in_threads[Item, Out](
    work: Callable[[Item], Out], items: Iterable[Item], threads: int, turns: Turns | None = None
) -> list[Out]:
    """map(work, items). Each thread draws its own next item, so no more than `threads` are in memory."""
    gate, lock, queue = turns or Turns(), threading.Lock(), enumerate(items)
    results: dict[int, Out] = {}
    failures: list[tuple[int, BaseException]] = []

    def drain() -> None:
        number = 0
        try:
            while not gate.abandoned:
                with lock:
                    drawn = next(queue, None)
                if drawn is None:
                    return
                number = drawn[0]
                results[number] = work(drawn[1])
                del drawn
        except _AbandonedError:
            pass
        except BaseException as error:
            failures.append((number if isinstance(error, Exception) else -1, error))
            gate.abandon()

    count = min(threads, len(items)) if isinstance(items, Sequence) else threads
    helpers = [threading.Thread(target=drain, daemon=True) for _ in range(count - 1)]
    try:
        for helper in helpers:
            helper.start()
        drain()
        for helper in helpers:
            helper.join()
    finally:
        gate.abandon()
        for helper in filter(threading.Thread.is_alive, helpers):
            helper.join()
    if failures:
        raise min(failures, key=lambda failure: failure[0])[1]
    return [results[number] for number in range(len(results))]


class Executor:
    """Runs tasks on this machine: many at once, or a few one by one with all the threads inside."""

    is_remote = False

    def __init__(self, threads: int | None = None, progress: Progress | None = None) -> None:
        self.threads = threads or DEFAULT_THREAD_COUNT
        keep_buffers()
        self._progress = progress
        self._stage, self._done, self._total = "", 0, 0
        self._lock = threading.Lock()

    def begin(self, stage: str, total: int) -> None:
        """Tell the progress bar that a stage of `total` units of work starts."""
        self._stage, self._done, self._total = stage, 0, total
        self.advance(0)

    def advance(self, done: int) -> None:
        """Tell the progress bar of more work done. Any thread may call this."""
        if self._progress:
            with self._lock:
                self._done += done
                self._progress(self._stage, self._done, self._total)

    def unthreaded(self) -> Executor:
        """This executor with one thread here, for tasks so short that threads would only wait for each other."""
        if self.is_remote:
            return self
        single = copy(self)
        single.threads = 1
        return single

    def meanwhile[Out](self, work: Callable[[], Out]) -> Callable[[], Out]:
        """Start `work`, and return a function that waits for its result. Without a spare thread, it runs at once."""
        if self.threads == 1 or self.is_remote:
            result = work()
            return lambda: result
        pool = ThreadPoolExecutor(1)
        future = pool.submit(work)
        pool.shutdown(wait=False)
        return future.result

    def map[Item, Out](self, task: Callable[[Item, Pace], Out], items: Sequence[Item]) -> list[Out]:
        """The result of `task` for each item, in order. If any fail, one of their errors is raised."""
        pace = Pace(self.threads, self.advance)
        if len(items) < 2 * self.threads:
            return [task(item, pace) for item in items]
        return in_threads(lambda item: task(item, replace(pace, threads=1)), items, self.threads)
