"""What the compiled CPU and a GPU share: tracing functions, and keeping and running programs."""

import itertools
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.backend.device import Array, Device
from scratchnmt.backend.fixed import derived, setting
from scratchnmt.backend.fusion import functions, indexing  # noqa: F401  they register themselves
from scratchnmt.backend.fusion.kept import Graph, Programs
from scratchnmt.backend.fusion.layout import layout_of
from scratchnmt.backend.fusion.program import Builder, build
from scratchnmt.backend.fusion.resident import resident
from scratchnmt.backend.fusion.trace import Buffer, NotTraceableError, Trace, current_trace, tracing
from scratchnmt.backend.fusion.traced import Traced, lifted
from scratchnmt.backend.memory import no_collection
from scratchnmt.backend.sources import declarations
from scratchnmt.backend.trees import each_array, leaves, outline

LIBRARIES = str(Path(__file__).parents[1]), str(Path(np.__file__).parent)

Launcher = Callable[[Array, Array, int, int], Callable[[], None]]
"""From a program's words and its arena, a function that runs the launches in a range."""


class Program:
    """`regions` are the arena, the function's arguments, and then the arrays that it returns."""

    def __init__(self, device: "FusingDevice", trace: Trace, arguments: list[Any], result: Any):
        self.arguments, self.returned = len(arguments), list[Traced]()
        self.result = each_array(partial(self.returning, device, arguments), result)
        with setting(tracing, None):
            built = build(trace)
            self.arena_size = built.allocate()
            self.launcher = device.launcher(built)
            self.scopes = [(x.instruction.scope, x.instruction.operator) for x in built.launches]
            self.arrays: list[Array] = []  # whose addresses are in the words
            for buffer in built.buffers:
                if buffer.array is not None and buffer.address is None:
                    array = device.from_host(buffer.array) if buffer.is_constant else buffer.array
                    buffer.address = device.address(array)
                    self.arrays.append(array)
        self.words = np.array(built.words, np.int64)
        self.words[built.places] += np.array([b.address or 0 for b in built.buffers], np.int64)
        self.regions = np.full(len(self.words), -1, np.int16)  # that each word is counted from
        self.regions[built.places] = [b.region if b.array is None else -1 for b in built.buffers]
        self.changed = [k for k, x in enumerate(arguments) if x.buffer.version]
        self.written = [buffer.array for buffer in trace.residents if buffer.version]

    def returning(self, device: Device, arguments: list[Any], x: Any) -> "Region":
        for number, known in enumerate([*arguments, *self.returned]):
            if known.is_same(x):
                return Region(number)
        x = lifted(x)
        if (
            x.buffer.outlives
            or x.buffer.is_shared
            or x.buffer.size != x.size
            or not x.layout.is_dense
        ):
            x = x.copy()
        self.returned.append(x)
        x.buffer.region, x.buffer.outlives = self.arguments + len(self.returned), True
        return Region(x.buffer.region - 1)


class Placed(NamedTuple):
    words: Array
    arena: Array
    arrays: list[Array]
    result: Any


class Region:
    """Stands for an array in what a program returns."""

    shape = ()

    def __init__(self, number: int) -> None:
        self.number = number


class FusingDevice(Device, ABC):
    HEADER = 0  # words that the device wants before each launch's arguments
    LIVE = 0  # which of them, if any, points to the flags of live hypotheses
    HAS_SCRATCH = False

    def __init__(self) -> None:
        self.untraced: dict[str, str] = {}

    @abstractmethod
    def address(self, array: Array) -> int: ...

    @abstractmethod
    def has_kernels_for(self, dtype: np.dtype[Any]) -> bool:
        """Whether the products and the other hand-written kernels take this kind of float."""

    @abstractmethod
    def multiply(self, a: Traced, b: Traced, out: Traced) -> None:
        """Add the calls that compute `out = a @ b` to the trace."""

    @abstractmethod
    def launcher(self, built: Builder) -> Launcher:
        """Compile the kernels that are missing, and fill in the launches' headers."""

    def replayed(self, run: Callable[[], None]) -> Callable[[], None]:
        """The same, made quick to call again and again."""
        return run

    def note_edits(self, arrays: list[Array]) -> None:
        """A program is about to write to these arrays."""

    def is_fixed(self, array: Array) -> bool:
        """Whether what is derived from an array can be kept under `fixed_weights`."""
        return True

    def launch(self, name: str, results: tuple[Any, ...], *args: Any) -> None:
        """Add a hand-written kernel to the trace. It cannot check its arguments, so this does."""
        for x, dtype in zip(args, declarations()[name].dtypes(args), strict=True):
            if dtype is not None:
                whole_rows = type(x) is Traced and x.layout.strides[-1] in (0, 1)
                if not (whole_rows and x.dtype == dtype):
                    raise NotTraceableError(f"the kernel {name} does not take such arrays")
        if not self.has_kernels_for(real := declarations()[name].real(args)):
            raise NotTraceableError(f"it computes in {real}")
        current_trace().add(name, results, args)

    def prepared(self, x: Traced, prepare: Callable[[Traced], Traced]) -> Traced:
        """`prepare(x)`, such as a packed copy. It is made once for as long as x stays as it is."""
        trace, buffer = current_trace(), x.buffer
        key = prepare, buffer, buffer.version, x.offset, x.layout
        if key not in trace.known:
            is_weight = buffer.array is not None and not (buffer.is_constant or buffer.version)
            if is_weight and derived.get() is not None and self.is_fixed(buffer.array):

                def compute() -> tuple[Array, Any]:  # keeps its address from being used again
                    view = lambda whole: prepare(whole.viewed(x.layout, x.offset))  # noqa: E731
                    with setting(tracing, None), setting(derived, None):
                        return buffer.array, self.run(view, buffer.array)

                place = self.address(buffer.array), x.offset, x.layout.shape, x.layout.strides
                trace.known[key] = resident(trace, self.once((prepare, place), compute)[1])
            else:
                trace.known[key] = prepare(x)
        found: Traced = trace.known[key]
        return found

    @no_collection()
    def trace(self, function: Callable[..., Any], args: tuple[Any, ...]) -> Program | None:
        """None if the function has to run as array code. `untraced` then says why."""
        trace, arguments = Trace(self), list[Traced]()

        def stand_in(array: Array) -> Traced:
            buffer = Buffer(array.size, array.dtype)
            buffer.region, buffer.outlives = len(arguments) + 1, True
            arguments.append(Traced(buffer, 0, layout_of(array)))
            return arguments[-1]

        with setting(tracing, trace), np.errstate(all="ignore"):
            try:
                result = function(*each_array(stand_in, args))
                self.check_residents(trace)
            except Exception as error:  # a real fault will show again, with real arrays
                self.untraced[getattr(function, "__name__", "a function")] = reason(error)
                return None
            return Program(self, trace, arguments, result)

    def check_residents(self, trace: Trace) -> None:
        """The order of reads and writes is worked out for each array, as if no two overlapped."""
        used = [buffer for buffer in trace.residents if buffer.readers or buffer.version]
        spans = sorted((self.address(b.array), b.array.nbytes, b.version) for b in used)
        for k, (start, size, writes) in enumerate(spans):
            within = itertools.takewhile(lambda span: span[0] < start + size, spans[k + 1 :])  # noqa: B023
            if any(writes or others for _, _, others in within):
                raise NotTraceableError("it changes an array that it also reaches by another name")

    def placed(self, program: Program, arrays: list[Array], arena: Array | None) -> "Placed":
        """Find memory for a program that is to run on these arrays."""
        arena = self.empty((program.arena_size,), np.uint8) if arena is None else arena
        arrays = arrays + [self.empty(x.shape, x.dtype) for x in program.returned]
        starts = np.array([*map(self.address, [arena, *arrays]), 0], np.int64)
        words = program.words + starts.take(program.regions)
        return Placed(words, arena, arrays, each_array(lambda r: arrays[r.number], program.result))

    def bind(self, function: Callable[..., Any], *args: Any) -> Callable[[], Any] | None:
        store, key = derived.get(), (function, outline(args))
        if store is None:
            program = self.trace(function, args)
        else:
            if guard := store.get("guard"):
                guard.add(function)
            programs = store.setdefault("programs", Programs())
            program = programs.find(key, args, partial(self.trace, function, args))
        arrays = leaves(args)
        ids = list(map(id, arrays))
        if program is None or any(ids.count(ids[k]) > 1 for k in program.changed):
            return None
        return self.callable(program, arrays)

    def callable(
        self, program: Program, arrays: list[Array], arena: Any = None
    ) -> Callable[[], Any]:
        placed = self.placed(program, arrays, arena)
        run = self.replayed(program.launcher(placed.words, placed.arena, 0, len(program.scopes)))

        def call() -> Any:
            self.note_edits(program.written)
            run()
            return placed.result

        return call

    def graph(self, function: Callable[..., None], *uses: Any) -> Callable[..., None]:
        return Graph(self, function, uses)

    def inputs(self, arrays: tuple[Array, ...]) -> tuple[list[Array], Callable[..., None]]:
        """Device arrays like these host arrays, and a function that fills them from such."""
        places = [self.empty(array.shape, array.dtype) for array in arrays]

        def send(*arrays: Array) -> None:
            for place, array in zip(places, arrays):
                place[...] = array

        return places, send

    def launches(self, function: Callable[..., None], *args: Any) -> list[Any] | None:
        if (program := self.trace(function, args)) is None:
            return None
        placed = self.placed(program, leaves(args), None)
        self.note_edits(program.written)

        def holding(job: Callable[[], None], *alive: Any) -> None:
            job()

        jobs = (program.launcher(*placed[:2], k, k + 1) for k in range(len(program.scopes)))
        return [
            (scope, operator in ("multiply", "pack"), partial(holding, job, program, placed))
            for (scope, operator), job in zip(program.scopes, jobs)
        ]

    def run_mirrored(self, dispatch: Callable[..., None], function: Any, *args: Any) -> None:
        """Called from array code. Without its kernel, the function runs on the host."""

        def on_host() -> None:
            copies = each_array(self.to_host, args)
            function(*copies)
            for array, copy in zip(leaves(args), leaves(copies)):
                if array is not copy:
                    array[...] = self.from_host(copy)

        program = self.trace(dispatch, args)
        on_host() if program is None else self.callable(program, leaves(args))()


def reason(error: Exception) -> str:
    """Why a function could not be traced, and the last line outside the backend that it reached."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = ([f for f in frames if not f.filename.startswith(LIBRARIES)] or frames)[-1]
    cause = error if isinstance(error, NotTraceableError) else f"{type(error).__name__}: {error}"
    return f"{Path(frame.filename).name}, line {frame.lineno}: {cause}"
