"""What every command needs while it runs."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from dataset_split.folders.folder import Folder
from dataset_split.options.declarations import Request
from dataset_split.output.stored import StoredSplit
from dataset_split.runtime.parallel import Executor, Progress
from dataset_split.util import explained
lazy from dataset_split.runtime.cluster import connect


@contextmanager
def session(request: Request, progress: Progress | None) -> Iterator[tuple[Executor, ExitStack]]:
    """An executor and a stack of things to close. Inside, failures of the disk or a store become a DataError."""
    with explained(), ExitStack() as stack:
        if request.scheduler:
            yield stack.enter_context(connect(request.scheduler, request.threads, progress)), stack
        else:
            yield Executor(request.threads, progress), stack


def open_split(path: str | os.PathLike[str]) -> StoredSplit:
    """The split in a folder. Raises DataError if there is none, or it cannot be read."""
    with explained():
        return StoredSplit.load(Folder(os.fsdecode(path)))
