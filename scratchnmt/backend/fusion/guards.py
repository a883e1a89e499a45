"""Noticing that the code or the settings behind a program have changed since it was traced.

A monkeypatch replaces an entry in some dictionary: of a module, of a class or of an object. A
`Guard` remembers the entries that the given objects can reach, and compares them by identity.
"""

import operator
import sys
from collections.abc import Iterator
from itertools import chain
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from scratchnmt.backend.trees import is_array

LIBRARIES = {*sys.stdlib_module_names, "numpy", "cupy"}
END = object()


def is_library(module: str | None) -> bool:
    """Whether a module is no part of any model. The devices count as a library here."""
    module = module or "builtins"
    is_device = module.startswith("scratchnmt.backend.") and not module.endswith(".random")
    return is_device or module.partition(".")[0] in LIBRARIES - {"__main__"}


def names_in(code: CodeType) -> list[str]:
    inner = (names_in(part) for part in code.co_consts if isinstance(part, CodeType))
    return [*code.co_names, *chain.from_iterable(inner)]


class Guard:
    def __init__(self, *roots: Any) -> None:
        self.wholes: list[Any] = []  # lists, and the values of dictionaries
        self.spaces: list[dict[str, Any]] = []  # of modules, in which only `names` matter
        self.names: list[str] = []
        self.seen: dict[Any, Any] = {}
        self.held: list[Any] = [END]
        self.add(*roots)

    def add(self, *roots: Any) -> None:
        waiting, count = list(roots), len(self.seen)
        while waiting:
            if id(thing := waiting.pop()) not in self.seen:
                self.seen[id(thing)] = thing
                waiting += self.watch(thing)
        if len(self.seen) > count:
            self.held = list(self.entries())

    def watch(self, thing: Any) -> list[Any]:
        """Note what can change in one thing, and return what it refers to."""
        if isinstance(thing, list | dict):
            self.wholes.append(thing.values() if isinstance(thing, dict) else thing)
            return list(self.wholes[-1])
        if isinstance(thing, tuple):
            return [*thing, type(thing)]
        if isinstance(thing, staticmethod | classmethod | MethodType):
            return [thing.__func__]
        if isinstance(thing, property):
            return [thing.fget]
        if isinstance(thing, FunctionType):
            wrapped = [thing.__wrapped__] if hasattr(thing, "__wrapped__") else []
            return (
                wrapped
                if is_library(thing.__globals__.get("__name__"))
                else wrapped + self.globals_of(thing)
            )
        is_class = isinstance(thing, type)
        if all(
            is_library(kind.__module__) for kind in (thing if is_class else type(thing)).__mro__
        ):
            return []
        if (is_array(thing) and not is_class) or not hasattr(thing, "__dict__"):
            return []
        self.wholes.append(vars(thing).values())
        return [*self.wholes[-1], *(thing.__bases__ if is_class else [type(thing)])]

    def globals_of(self, function: FunctionType) -> list[Any]:
        names, spaces, found = names_in(function.__code__), [function.__globals__], []
        for space in spaces:
            for name in space.keys() & names:
                if self.seen.setdefault((id(space), name), function) is function:
                    self.spaces.append(space)
                    self.names.append(name)
                found.append(value := space[name])
                if isinstance(value, ModuleType) and not is_library(value.__name__):
                    spaces += [] if any(vars(value) is s for s in spaces) else [vars(value)]
        return found

    def entries(self) -> Iterator[Any]:
        """Ends with a mark, so that a longer or shorter run differs at some place."""
        return chain(*self.wholes, map(dict.get, self.spaces, self.names), [END])

    def holds(self) -> bool:
        return all(map(operator.is_, self.entries(), self.held))
