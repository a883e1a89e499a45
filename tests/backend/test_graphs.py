"""Recording and replaying, streams, and running out of memory."""

import gc

import numpy as np
import pytest

from scratchnmt.backend import Resident, get_device
from scratchnmt.backend.fusion.functions import call_library
from tests.backend.emulator import memory, streams


class Total:
    value = Resident()


def accumulator(gpu, between=lambda: None):
    """A graph that adds 5x to a total, by a call of CuPy, just before which `between` runs."""
    total, calls = Total(), []
    total.value = gpu.zeros((1,), np.float64)

    def cumsum(x):
        if not isinstance(x, np.ndarray):
            calls.append(x.shape)
            between()
        return np.cumsum(x)

    def add(x):
        total.value += call_library(cumsum, 5 * x)[-1]

    return gpu.graph(add), lambda: gpu.to_host(total.value).item(), calls


def test_each_call_counts_once_and_is_launched_from_python_twice_a_shape(gpu):
    add, total, calls = accumulator(gpu)
    for value in range(40):  # far ahead of the device, and always from the same host array
        x = np.full(4 - value % 2, float(value))
        add(x)
        x.fill(np.nan)
    assert total() == 5 * sum(value * (4 - value % 2) for value in range(40))
    assert calls == [(4,), (3,), (4,), (3,)]


def test_without_graphs_python_runs_every_time(gpu):
    gpu.graphs = False
    add, total, calls = accumulator(gpu)
    for _ in range(5):
        add(np.ones(2))
    assert (total(), len(calls)) == (50, 5) and "graphs off" in gpu.describe()


def test_inputs_of_several_types_arrive_whole(gpu):
    sent = [np.arange(3, dtype=np.int32), np.arange(6.0).reshape(2, 3).T, np.zeros(0, np.uint32)]
    kept = [gpu.empty(array.shape, array.dtype) for array in sent]

    def keep(*arrays):
        for place, array in zip(kept, arrays):
            place[...] = array

    run = gpu.graph(keep)
    for factor in range(1, 4):
        run(*(array * factor for array in sent))
        assert all(np.array_equal(gpu.to_host(a), b * factor) for a, b in zip(kept, sent))


def test_a_replay_spares_arrays_made_since_the_recording(gpu):
    add, total, _ = accumulator(gpu)
    add(np.ones(5))
    add(np.ones(5))
    gpu.pool.pool.free_all_blocks()  # as CuPy does when memory is short
    later = []
    for stream in gpu.streams.all:
        with gpu.streams.branch(stream), stream:
            later += [gpu.zeros((5,), np.float64) for _ in range(8)]
    add(np.ones(5))
    assert total() == 75 and not any(gpu.to_host(array).any() for array in later)


def test_an_earlier_run_is_not_collected_during_a_recording(open_gpu):
    gpu, garbage = open_gpu(), [[open_gpu()]]
    garbage[0].append(garbage[0])  # a cycle, as a trainer is
    collections = []

    def litter():
        if len(calls) == 2:
            garbage.clear()
            before = gc.get_stats()
            litter.lists = [[] for _ in range(20_000)]
            collections.append(gc.get_stats() != before)

    add, total, calls = accumulator(gpu, litter)
    for _ in range(3):
        add(np.ones(1))
    assert total() == 15 and collections == [False] and gc.isenabled()


@pytest.mark.parametrize("call", [1, 2], ids=["first run", "recording"])
@pytest.mark.parametrize(
    ("error", "raised"),
    [
        (RuntimeError("cudaErrorMemoryAllocation: out of memory"), MemoryError),
        (RuntimeError("CUDA_ERROR_OUT_OF_MEMORY: out of memory"), MemoryError),
        (Exception("ALLOC_FAILED (3)"), MemoryError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_an_error_leaves_the_device_usable(gpu, call, error, raised):
    def fail():
        if len(calls) == call:
            raise error

    add, total, calls = accumulator(gpu, fail)
    with pytest.raises(raised):
        for _ in range(call):
            add(np.ones(1))
    for _ in range(3):
        add(np.ones(1))
    assert total() == 5 * (call + 2)


@pytest.mark.parametrize("mistake", ["download", "wait"])
def test_a_function_that_cannot_be_recorded_goes_on_without_a_graph(gpu, mistake, caplog):
    x = gpu.zeros((1,), np.float32)
    between = {"download": lambda: gpu.to_host(x), "wait": gpu.synchronize}[mistake]
    functions = [accumulator(gpu, between) for _ in range(2)]
    for (add, total, calls), tries in zip(functions, [6, 5]):
        for _ in range(5):
            add(np.ones(2))
        assert (total(), len(calls)) == (50, tries)
    assert caplog.text.count("without CUDA graphs") == 1 and "graphs off" in gpu.describe()


def test_a_fault_that_is_not_the_recordings_is_raised(gpu):
    def fail():
        if len(calls) > 1:
            raise RuntimeError("cudaErrorIllegalAddress")

    add, _, calls = accumulator(gpu, fail)
    add(np.ones(1))
    with pytest.raises(RuntimeError, match="IllegalAddress"):
        add(np.ones(1))


def test_an_array_larger_than_the_card_is_a_memory_error(gpu, monkeypatch):
    monkeypatch.setattr(memory.MemoryPool, "largest", 1 << 30)
    with pytest.raises(MemoryError):
        gpu.empty((1 << 40,), np.float32)
    with pytest.raises(MemoryError):
        gpu.graph(lambda: gpu.empty((1 << 40,), np.float32))()
    with pytest.raises(MemoryError), gpu.active():
        raise RuntimeError("CUDA_ERROR_OUT_OF_MEMORY: out of memory")


def test_buckets_are_few_and_waste_little(gpu):
    sizes = np.arange(1, 1025)
    buckets = np.array([gpu.bucket(size) for size in sizes])
    assert (sizes <= buckets).all() and (buckets <= np.maximum(sizes + 1, 1.125 * sizes)).all()
    assert len(set(buckets)) == 56 and (buckets % 2 == 0).all()


class TestTheEmulatorNotices:
    """The mistakes that it exists to catch."""

    @pytest.fixture
    def gpu(self, install_emulator):
        install_emulator()
        return get_device("gpu", "fp32")

    @pytest.mark.parametrize(
        "mistake",
        [
            lambda gpu, x: gpu.to_host(x),
            lambda gpu, x: gpu.from_host(np.ones(1)),
            lambda gpu, x: bool(x[0]),
            lambda gpu, x: x + np.ones(1),
            lambda gpu, x: x @ x,
            lambda gpu, x: x[x > 0],
        ],
    )
    def test_what_cannot_be_recorded(self, gpu, mistake):
        x = gpu.zeros((1,), np.float64)
        run, _, _ = accumulator(gpu, lambda: streams.Stream.recording and mistake(gpu, x))
        run(np.ones(1))
        assert gpu.graphs
        run(np.ones(1))
        assert not gpu.graphs

    @pytest.mark.parametrize("forgotten", ["waiting", "awaited"])
    def test_a_missing_wait(self, gpu, forgotten):
        wait = gpu.streams.wait

        def careless(waiting, awaited):
            if (waiting if forgotten == "waiting" else awaited) is not gpu.streams.recording:
                wait(waiting, awaited)

        gpu.graphs, gpu.streams.wait = False, careless
        add, total, _ = accumulator(gpu)
        for value in range(20):
            add(np.full(1, float(value)))
        assert total() != 5 * sum(range(20))
