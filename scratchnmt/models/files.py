"""Architectures and optimisers of the user's own, which are named as FILE.py:Class."""

import inspect
import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from scratchnmt.errors import UserError
from scratchnmt.models.base import EncoderDecoder


def is_file_name(arch: str) -> bool:
    return arch.rpartition(":")[0].endswith(".py")


@contextmanager
def neighbours_of(path: Path) -> Iterator[None]:
    """Let a file import those beside it, whatever else goes by their names before and after."""
    folder = path.resolve().parent
    names = sys.modules.keys() & {file.stem for file in folder.glob("*.py")}
    # A script called random.py must not take the place of Python's own module, or of ours.
    names -= {*sys.stdlib_module_names, "__main__", "numpy", "scratchnmt"}
    hidden, known = {name: sys.modules.pop(name) for name in names}, set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name in sys.modules.keys() - known:
            if Path(getattr(sys.modules[name], "__file__", None) or "").parent == folder:
                del sys.modules[name]
        sys.modules.update(hidden)


def class_in_file(arch: str, base: type = EncoderDecoder) -> Any:
    """Run the file, and return the subclass of `base` that it defines."""
    file, _, name = arch.rpartition(":")
    path = Path(file).expanduser()
    if not path.is_file():
        raise UserError(f"There is no file {path}, which {arch} names.")
    try:
        with neighbours_of(path):
            kind = runpy.run_path(str(path), run_name="user_model").get(name)
    except SyntaxError as error:
        raise UserError(f"{error.filename}, line {error.lineno}: {error.msg}.") from None
    except Exception as error:
        own = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        place = f"{path}, line {own[-1].lineno}" if own else str(path)
        raise UserError(f"{place}: {type(error).__name__}: {error}") from None
    if kind is None:
        raise UserError(f"{path} defines no class {name}.")
    if not (isinstance(kind, type) and issubclass(kind, base)):
        what, where = (
            ("a model", "scratchnmt.models, such as Luong")
            if base is EncoderDecoder
            else ("an optimiser", "scratchnmt.training.optimizers, such as Adam")
        )
        raise UserError(f"{arch} is not {what}. Derive it from a class in {where}.")
    if inspect.isabstract(kind):
        raise UserError(f"{arch} lacks the method {min(vars(kind)['__abstractmethods__'])}.")
    return kind
