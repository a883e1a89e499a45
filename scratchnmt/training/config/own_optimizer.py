"""`--optimizer FILE.py:Class`. A run keeps the source, and resumes without the file."""

from pathlib import Path

from scratchnmt.errors import UserError
from scratchnmt.models.files import class_in_file, is_file_name
from scratchnmt.options import suggestion
from scratchnmt.storage.code import class_of, read_source, with_neighbours
from scratchnmt.storage.metadata import Metadata
from scratchnmt.training.optimizers import Optimizer
from scratchnmt.training.step import OPTIMIZERS


def given_optimizer(name: object) -> tuple[str, dict[str, str]]:
    """The name without the file's folder, and the text of each file. Naming one is trusting it."""
    if isinstance(name, str) and name in OPTIMIZERS:
        return name, {}
    if not (isinstance(name, str) and is_file_name(name)):
        raise UserError(
            f"--optimizer is one of {', '.join(OPTIMIZERS)}, or FILE.py:Class; not {name!r:.80}."
            + suggestion(str(name), OPTIMIZERS)
        )
    file, _, title = name.rpartition(":")
    class_in_file(name, Optimizer)
    path = Path(file).expanduser()
    return f"{path.name}:{title}", with_neighbours({path.name: read_source(path)}, path.parent)


def check_resumed(metadata: Metadata, given: dict[str, object], folder: Path) -> None:
    """A run's own copy is run only if it is the file that the user names, or is trusted."""
    if not (kept := metadata.training.get("optimizer_code")):
        return
    if "optimizer_code" not in given and given.get("trust_code") is not True:
        raise UserError(
            f"{folder} has an optimiser of its own, and resuming runs the Python that its "
            "config.json keeps. If you trust it, add --trust-code."
        )
    if given.get("optimizer_code", kept) != kept:
        raise UserError(
            f"Cannot resume {folder}: its optimiser has changed. Leave out --optimizer and add "
            "--trust-code to go on with the run's own copy, or start anew with --init-from."
        )


def optimizer_of(metadata: Metadata, folder: Path) -> type[Optimizer]:
    """Of a run that has just begun, or has passed `check_resumed`."""
    name = metadata.training["options"]["optimizer"]
    code = metadata.training.get("optimizer_code", {})
    return OPTIMIZERS.get(name) or class_of(name, code, folder, Optimizer)
