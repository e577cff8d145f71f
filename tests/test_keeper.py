"""Arrays are held until their event is reached, and no longer. The events are mocks, so no GPU is needed."""

import contextlib
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.process import run_python

from pytopk._cuda import driver, keeper


class Array:
    device = 0


class Event(threading.Event):
    is_reached = threading.Event.is_set


@pytest.fixture(autouse=True)
def without_a_driver(monkeypatch):
    monkeypatch.setattr(driver, "context", contextlib.nullcontext)


def kept(event):
    array = Array()
    keeper.keep([array], event)
    return weakref.ref(array)


def finish_sweeps():
    keeper.sweeper().submit(int).result()


def test_an_array_outlives_later_calls_and_goes_without_another():
    pending, reached = Event(), Event()
    reached.set()
    try:
        array = kept(pending)
        for _ in range(1000):
            kept(reached)
        assert array() is not None
    finally:
        pending.set()
    finish_sweeps()
    assert array() is None


def test_none_is_forgotten_among_several_threads():
    def call(_):
        event = Event()
        array = kept(event)
        is_held = array() is not None
        event.set()
        return array, is_held

    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(call, range(5000)))
    finish_sweeps()
    assert all(is_held and array() is None for array, is_held in outcomes)


def test_a_thread_may_outlive_the_main_one():
    code = """
import threading, types
from pytopk._cuda import keeper

def work():
    threading.main_thread().join()
    keeper.keep([], types.SimpleNamespace(is_reached=lambda: True))
    print("kept")

keeper.sweeper()
threading.Thread(target=work).start()
"""
    assert run_python("-c", code).strip() == "kept"
