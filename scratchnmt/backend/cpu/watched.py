"""Noticing edits to the weights, so that their packed copies can be kept from search to search."""

from typing import Any

import numpy as np


class Watched(np.ndarray[Any, Any]):
    """An array, and its views, that renew `last_edit` whenever array code writes to them."""

    last_edit = object()

    def __setitem__(self, index: Any, value: Any) -> None:
        note_edits(self)
        super().__setitem__(index, value)

    def fill(self, value: Any) -> None:
        self[...] = value

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        outs = options.get("out", ())
        note_edits(*outs, *inputs[: method == "at"])
        options |= {"out": tuple(map(plain, outs))} if outs else {}
        result = getattr(ufunc, method)(*map(plain, inputs), **options)
        return outs[0] if len(outs) == 1 else result

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        writes = function in (np.copyto, np.put, np.putmask, np.place, np.fill_diagonal)
        note_edits(options.get("out"), *args[:writes])
        return super().__array_function__(function, types, args, options)


def plain(x: Any) -> Any:
    return np.ndarray.view(x, np.ndarray) if isinstance(x, Watched) else x


def note_edits(*arrays: Any) -> None:
    if any(isinstance(array, Watched) for array in arrays):
        Watched.last_edit = object()
