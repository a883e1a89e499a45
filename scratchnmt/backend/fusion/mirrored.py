"""Functions that have a kernel written by hand, which runs only while they are as it knows them."""

import hashlib
import linecache
from collections.abc import Callable
from functools import cache, wraps
from types import CodeType, FunctionType
from typing import Any, ParamSpec

from scratchnmt.backend.device import current
from scratchnmt.backend.fusion.guards import names_in
from scratchnmt.backend.fusion.trace import NotTraceableError, View, tracing
from scratchnmt.backend.sources import declarations

P = ParamSpec("P")


@cache
def text_of(code: CodeType) -> str:
    last = max(line or 0 for _, _, line in code.co_lines())
    return "".join(linecache.getlines(code.co_filename)[code.co_firstlineno - 1 : last])


def digest(function: Any) -> str:
    """Of a function's source, and of the functions and numbers that it uses, as they are now."""
    parts, functions = [], [function]
    for each in functions:
        parts.append(text_of(each.__code__))
        for name in sorted(each.__globals__.keys() & names_in(each.__code__)):
            value = each.__globals__[name]
            if isinstance(value, FunctionType):
                functions += [] if value in functions else [value]
            else:
                parts.append(
                    repr(value) if isinstance(value, int | float) else type(value).__name__
                )
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]


def mirrored(function: Callable[P, None]) -> Callable[P, None]:
    """Mark a function that writes into its arguments, and has a kernel of the same name.

    The kernel's MIRRORS line holds the `digest` of the source that it was written from. After an
    edit the two differ, and the function itself runs.
    """
    run: Callable[..., None] = function

    @wraps(function)
    def dispatch(*args: Any) -> None:
        if (trace := tracing.get()) is None:
            return current().run_mirrored(dispatch, run, *args)
        kernel = declarations().get(function.__name__)
        if kernel is None or kernel.mirrors != digest(function):
            raise NotTraceableError(f"{function.__name__} differs from its hand-written kernel")
        arrays = tuple(x for x in args if isinstance(x, View))
        trace.device.launch(function.__name__, arrays, *args)
        return None

    return dispatch  # type: ignore[return-value]
