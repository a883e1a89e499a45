"""The source of a user's own architecture: what a model keeps of it, and when that may run."""

import ast
import atexit
import logging
import os
import re
import shutil
import sys
import tempfile
import tokenize
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from scratchnmt.backend import CPU
from scratchnmt.errors import UserError
from scratchnmt.layers import Layer, Weights
from scratchnmt.models import ARCHITECTURES, EncoderDecoder, Loss, architecture, build_model
from scratchnmt.models.files import class_in_file, is_file_name
from scratchnmt.options import plain, suggestion
from scratchnmt.storage import old_code
from scratchnmt.storage.class_source import definition, origin
from scratchnmt.storage.layout import CODE
from scratchnmt.storage.metadata import Metadata

log = logging.getLogger("scratchnmt")

EXTRACT = "user_model.py"  # the file that is made for a class given in Python
NO_SOURCE = 'raise RuntimeError("The class of this model had no source to keep.")  # loss {}\n'

_classes: dict[str, Any] = {}  # those that this process has, by their source


class Architecture(NamedTuple):
    name: str  # as config.json has it: a built-in name, or FILE.py:Class without the file's folder
    kind: type[EncoderDecoder]
    code: dict[str, str]  # each file's text, by its name; empty for a built-in architecture


def given_architecture(arch: object) -> Architecture:
    """What the user means by a name, FILE.py:Class or a class. Naming a file is trusting it."""
    if isinstance(arch, os.PathLike):
        arch = os.fspath(arch)
    for name, kind in ARCHITECTURES.items():
        if arch is kind or (isinstance(arch, str) and arch == name):
            return Architecture(name, kind, {})
    if isinstance(arch, type) and issubclass(arch, EncoderDecoder):
        return from_class(arch)
    if not (isinstance(arch, str) and is_file_name(arch)):
        raise UserError(
            f"--arch is one of {', '.join(ARCHITECTURES)}, or FILE.py:Class; not {arch!r:.80}."
            + suggestion(str(arch), ARCHITECTURES)
        )
    file, _, name = arch.rpartition(":")
    kind, path = architecture(arch), Path(file).expanduser()
    code = with_neighbours({path.name: read_source(path)}, path.parent)
    return Architecture(f"{path.name}:{name}", kind, code)


def from_class(kind: type[EncoderDecoder]) -> Architecture:
    """The source that is cut out for a class is kept only if it computes what the class does."""
    name, expected = f"{EXTRACT}:{kind.__name__}", tiny_loss(kind)
    if text := definition(kind):
        code = with_neighbours({EXTRACT: text}, origin(kind).parent)
        with suppress(UserError):
            if tiny_loss(class_of(name, code, Path())) == expected:
                return Architecture(name, kind, code)
    log.warning(
        f"The source of {kind.__name__} cannot be kept, so only this process can load the model. "
        "Define the class, and all that it uses, at the top level of a file or a notebook."
    )
    code = {EXTRACT: NO_SOURCE.format(expected)}
    _classes[key(name, code)] = kind
    return Architecture(name, kind, code)


def tiny_loss(kind: type[EncoderDecoder]) -> str | None:
    """Tells classes apart by what they compute. One that fails is left to the gradient check."""
    from scratchnmt.checking.checks import BATCH, KEY, tiny_config  # which builds every model

    with suppress(Exception), CPU.active():
        model = build_model(tiny_config(kind, **kind.CHECKS[0]), kind)
        Weights(model).initialise(0, 1.0)
        return f"{Loss(model).forward(BATCH, KEY)[0].sum():.5f}"
    return None


def read_source(path: Path) -> str:
    with tokenize.open(path) as file:
        return file.read()


def with_neighbours(code: dict[str, str], folder: Path) -> dict[str, str]:
    """With each file of the folder that the code imports, directly or through another."""
    unread = list(code.values())
    while unread:
        for node in ast.walk(ast.parse(unread.pop())):
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            modules += [node.module] if isinstance(node, ast.ImportFrom) and node.module else []
            for package in {module.partition(".")[0] for module in modules} - {"scratchnmt"}:
                if package not in sys.stdlib_module_names and any((folder / package).glob("*.py")):
                    log.warning(
                        f"The model keeps no copy of the package {folder / package}, and will load "
                        "only where that can be imported. Files beside the model's own are kept."
                    )
            for path in (folder / f"{module}.py" for module in modules):
                if path.name not in code and path.is_file():
                    code[path.name] = read_source(path)
                    unread.append(code[path.name])
    return code


def key(name: str, code: dict[str, str]) -> str:
    return repr((name, sorted(code.items())))


def stored_class(metadata: Metadata, place: Path, trust_code: bool) -> type[EncoderDecoder]:
    """The class of a stored model. The source that it keeps is run only with `trust_code`."""
    name, code = metadata.model.arch, metadata.code
    if name in ARCHITECTURES:
        return ARCHITECTURES[name]
    if plain(trust_code) is not True:
        raise UserError(
            f"{place} has an architecture of its own, {name}, and loading it runs the Python in "
            f"{place / CODE}. If you trust it, add --trust-code (in Python, trust_code=True)."
        )
    is_old = metadata.code_format < 3
    kind: type[EncoderDecoder] = (
        old_class_of(metadata, place) if is_old else class_of(name, code, place)
    )
    if code.get(EXTRACT, "").startswith("raise ") and code[EXTRACT] != NO_SOURCE.format(
        tiny_loss(kind)
    ):
        raise UserError(
            f"The class of {place} has been changed since, and no source of it is kept."
        )
    return kind


def old_class_of(metadata: Metadata, place: Path) -> Any:
    """Adapted, and tried at a tiny size, so that what has changed beneath it shows at once."""
    from scratchnmt.checking.model import try_out  # which builds every model

    name, code = metadata.model.arch, metadata.code
    if key(name, code) in _classes:
        return _classes[key(name, code)]
    known = set(old_code.descendants(Layer))
    try:
        kind = class_of(name, code, place)
        old_code.migrate([new for new in old_code.descendants(Layer) if new not in known])
        try_out(kind, metadata.model)
    except UserError as error:
        _classes.pop(key(name, code), None)
        cause = re.sub(rf"\S*(?=\b({'|'.join(map(re.escape, code))}), line)", "", str(error))
        raise UserError(f"{place / CODE}: {cause}\n{old_code.ADVICE}") from None
    return kind


def class_of(name: str, code: dict[str, str], place: Path, base: type = EncoderDecoder) -> Any:
    """Run the code, once in a process. `place` is for messages."""
    if key(name, code) not in _classes:
        folder = Path(tempfile.mkdtemp())  # a packed model has no files to import
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        if name.rpartition(":")[0] not in code:
            raise UserError(f"{place} is damaged: it keeps no code for {name}.")
        for file, text in code.items():
            if Path(file).name != file:
                raise UserError(f"{place} is damaged: it keeps code under the name {file!r}.")
            encoding, _ = tokenize.detect_encoding(iter(text.encode().splitlines(True)).__next__)
            (folder / file).write_text(text, encoding)
        try:
            _classes[key(name, code)] = class_in_file(str(folder / name), base)
        except UserError as error:
            raise UserError(str(error).replace(str(folder), str(place / CODE))) from None
    return _classes[key(name, code)]
