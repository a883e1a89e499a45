"""The source of a user's own architecture: what a model keeps of it, and when that may run."""

import ast
import atexit
import logging
import os
import shutil
import tempfile
import tokenize
from pathlib import Path
from typing import NamedTuple

from scratchnmt.errors import UserError
from scratchnmt.models import ARCHITECTURES, EncoderDecoder, architecture
from scratchnmt.models.files import is_file_name
from scratchnmt.options import suggestion
from scratchnmt.storage.description import Description
from scratchnmt.storage.extract import definition, origin
from scratchnmt.storage.layout import CODE

log = logging.getLogger("scratchnmt")

EXTRACT = "user_model.py"  # the file that is made for a class given in Python
NO_SOURCE = (
    'raise RuntimeError("This model was trained from a class that had no source to keep.")\n'
)

_classes: dict[str, type[EncoderDecoder]] = {}  # those that this process has, by their source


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
    if isinstance(arch, str) and is_file_name(arch):
        file, _, name = arch.rpartition(":")
        kind, path = architecture(arch), Path(file).expanduser()
        file, text, folder = path.name, read_source(path), path.parent
    elif isinstance(arch, type) and issubclass(arch, EncoderDecoder):
        kind, name, file, folder = arch, arch.__name__, EXTRACT, origin(arch).parent
        text = definition(kind) or NO_SOURCE
        if text == NO_SOURCE:
            log.warning(
                f"The source of {name} cannot be kept, so only this process can load the model. "
                "Define the class at the top level of a file or a notebook."
            )
    else:
        raise UserError(
            f"--arch is one of {', '.join(ARCHITECTURES)}, or FILE.py:Class; not {arch!r:.80}."
            + suggestion(str(arch), ARCHITECTURES)
        )
    found = Architecture(f"{file}:{name}", kind, with_neighbours({file: text}, folder))
    _classes[key(found.name, found.code)] = kind
    return found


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
            for path in (folder / f"{module}.py" for module in modules):
                if path.name not in code and path.is_file():
                    code[path.name] = read_source(path)
                    unread.append(code[path.name])
    return code


def key(name: str, code: dict[str, str]) -> str:
    return repr((name, sorted(code.items())))


def stored_class(description: Description, place: Path, trust_code: bool) -> type[EncoderDecoder]:
    """The class of a stored model. The source that it keeps is run only with `trust_code`."""
    name, code = description.model.arch, description.code
    if name in ARCHITECTURES:
        return ARCHITECTURES[name]
    if not trust_code:
        raise UserError(
            f"{place} has an architecture of its own, {name}, and loading it runs the Python in "
            f"{place / CODE}. If you trust it, add --trust-code (in Python, trust_code=True)."
        )
    if key(name, code) not in _classes:
        folder = Path(tempfile.mkdtemp())  # a packed model has no files to import
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        for file, text in code.items():
            encoding, _ = tokenize.detect_encoding(iter(text.encode().splitlines(True)).__next__)
            (folder / file).write_text(text, encoding)
        try:
            _classes[key(name, code)] = architecture(str(folder / name))
        except UserError as error:
            raise UserError(str(error).replace(str(folder), str(place / CODE))) from None
    return _classes[key(name, code)]
