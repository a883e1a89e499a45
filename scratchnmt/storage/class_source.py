"""Cutting a class out of the script or notebook that defines it.

The whole script cannot be kept as the model's source, because running it would train again.
"""

import ast
import inspect
import linecache
import math
import symtable
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

DEFINITIONS = (
    *(ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef),
    *(ast.Assign, ast.AnnAssign, ast.Try),
)


def origin(kind: type) -> Path:
    """The file that defines a class. A notebook is taken to lie in the working folder."""
    if file := getattr(sys.modules.get(kind.__module__), "__file__", None):
        return Path(file)
    files = [Path(f.__code__.co_filename) for f in vars(kind).values() if inspect.isfunction(f)]
    return files[0] if files and not cells(kind) else Path("<notebook>")


def cells(kind: type) -> list[str]:
    """What IPython has run, if the class was defined there."""
    return getattr(sys.modules.get(kind.__module__), "_ih", [])


def definition(kind: type) -> str | None:
    """The class, with the imports and definitions that it uses. None if that is not enough."""
    statements: list[ast.stmt] = []
    for text in cells(kind) or ["".join(linecache.getlines(str(origin(kind))))]:
        with suppress(SyntaxError):  # a cell that failed
            statements += ast.parse(text).body
    candidates = [each for each in unguarded(statements) if isinstance(each, DEFINITIONS)]
    sources = [ast.unparse(each) for each in candidates]
    tables = [symtable.symtable(source, "<model>", "exec") for source in sources]
    latest = {
        symbol.get_name(): index
        for index, table in enumerate(tables)
        for symbol in table.get_symbols()
        if symbol.is_assigned() or symbol.is_imported()
    }
    if kind.__qualname__ not in latest:
        return None
    kept = {index for index, source in enumerate(sources) if is_ambient(source)}
    namespace = getattr(sys.modules.get(kind.__module__), "__dict__", {})
    seen, wanted, constants = set(), [kind.__qualname__], []
    while wanted:
        if (name := wanted.pop()) in seen:
            continue
        seen.add(name)
        if is_constant(namespace.get(name)) and not name.startswith("__"):
            constants.append(f"{name} = {namespace[name]!r}")  # a loop or a flag may have set it
        elif name in latest:
            later = range(latest[name], len(sources))
            changes = [i for i in later if sources[i].startswith((f"{name}.", f"{name}["))]
            for index in latest[name], *changes:
                kept.add(index)
                wanted += globals_read(tables[index])
    lines = [sources[index] for index in sorted(kept)]
    for name, value in vars(kind).items():
        if is_constant(value) and not name.startswith("_"):
            lines.append(f"{kind.__name__}.{name} = {value!r}")
    futures = [line for line in lines if line.startswith("from __future__")]
    return "\n".join([*futures, *sorted(constants), *(x for x in lines if x not in futures)]) + "\n"


def is_constant(value: object) -> bool:
    return type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value))


def unguarded(statements: list[ast.stmt]) -> Iterator[ast.stmt]:
    """With the body of `if __name__ == "__main__":` in place of that statement."""
    for each in statements:
        is_guard = isinstance(each, ast.If) and "__name__" in ast.unparse(each.test)
        yield from each.body if isinstance(each, ast.If) and is_guard else [each]


def is_ambient(source: str) -> bool:
    """Whether a statement may matter although it names nothing that the class uses."""
    return source.startswith("from __future__") or source.endswith(" import *")


def globals_read(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_referenced() and symbol.is_global():
            yield symbol.get_name()
    for child in table.get_children():
        yield from globals_read(child)
