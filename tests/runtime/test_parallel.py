"""Threads that share files."""

import random
import threading
import time
from functools import partial

import pytest

from dataset_split.runtime.parallel import Turns, in_threads


@pytest.mark.parametrize("room", [0, 25, 10**6])
def test_each_resource_gets_all_its_work_in_order(room):
    turns, done, pauses = Turns(room), {name: [] for name in "abc"}, random.Random(0)

    def use(name, number):
        time.sleep(pauses.random() / 3000)
        done[name].append(number)

    def block(number):
        for name in done:
            turns.run(name, number, partial(use, name, number), 10)

    in_threads(block, range(200), 4, turns)
    assert done == {name: list(range(200)) for name in "abc"}


def test_work_is_left_to_a_busy_thread_only_while_there_is_room():
    turns, done = Turns(25), []
    for number in (1, 2):
        turns.run("file", number, partial(done.append, number), 10)
    third = threading.Thread(target=turns.run, args=("file", 3, partial(done.append, 3), 10))
    third.start()
    third.join(0.05)
    assert third.is_alive() and not done
    turns.run("file", 0, partial(done.append, 0), 10)
    third.join()
    assert done == [0, 1, 2, 3]


def test_an_error_in_work_that_was_left_reaches_the_caller():
    turns = Turns(10**6)

    def use(number):
        time.sleep(0.001)
        if number == 7:
            raise OSError("full")

    with pytest.raises(OSError, match="full"):
        in_threads(lambda number: turns.run("file", number, partial(use, number), 1), range(50), 3, turns)
