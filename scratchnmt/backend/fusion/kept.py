"""Keeping programs, so that a function is traced only once for each set of shapes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from scratchnmt.backend.device import Array
from scratchnmt.backend.fixed import derived, setting
from scratchnmt.backend.fusion.guards import Guard
from scratchnmt.backend.trees import each_array

KEPT_WORDS = 16 << 20
"""Once the programs of one store have this many words, the oldest make room for new ones."""


class Programs:
    """Programs by their function and the outline of their arguments, up to a limit."""

    def __init__(self) -> None:
        self.by_key: dict[Any, tuple[Any, Any, int]] = {}
        self.words = 0

    def find(self, key: Any, args: Any, trace: Callable[[], Any]) -> Any:
        if (found := self.by_key.get(key)) is None:
            while self.words > KEPT_WORDS and (oldest := [*self.by_key][:1]):
                self.words -= self.by_key.pop(oldest[0], (None, None, 0))[2]
            program = trace()
            words = 1000 + (program.words.size if program else 0)
            # The key has the ids of the other arguments, which must not pass to new objects.
            found = self.by_key[key] = program, each_array(lambda array: None, args), words
            self.words += words
        return found[0]


class Graph:
    """A function of device arrays, called with host arrays, and traced once for each set of shapes.

    Its programs never run at the same time, so they share one arena.
    """

    def __init__(self, device: Any, function: Callable[..., None], uses: Any) -> None:
        self.device, self.function, self.uses = device, function, uses
        self.guard: Guard | None = None
        self.arena = device.empty((0,), np.uint8)

    def __call__(self, *arrays: Array) -> None:
        device, key = self.device, tuple([(array.shape, array.dtype) for array in arrays])
        if self.guard is None or not self.guard.holds():
            self.guard, self.programs = Guard(self.function, *self.uses), Programs()
            self.ready: dict[Any, tuple[Callable[..., None], Callable[[], Any]]] = {}
        if key not in self.ready:
            places, send = device.inputs(arrays)
            with setting(derived, None):
                program = self.programs.find(
                    key, (), lambda: device.trace(self.function, (*places,))
                )
            if len(self.ready) > len(self.programs.by_key):
                self.ready = {}
            if program and program.arena_size > self.arena.size:
                device.synchronize()
                self.ready, self.arena = {}, device.empty((0,), np.uint8)  # first, free the old one
                self.arena = device.empty((program.arena_size * 9 // 8,), np.uint8)
            run = program and device.callable(program, places, self.arena)
            self.ready[key] = send, run or partial(self.function, *places)
        send, run = self.ready[key]
        send(*arrays)
        run()
