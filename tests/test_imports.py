"""Imports point one way, and nothing heavy or optional is loaded before it is needed."""

import ast
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

from tests import runs

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "scratchnmt"

ORDER = [
    *("commands", "serving", "loaded", "doctor", "study", "course", "exchange", "training"),
    *("evaluation", "decoding", "storage", "checking", "models", "layers", "backend"),
]
SHARED = {"documents", "spans", "corpus", "text", "options", "errors", "cache", "__version__"}
MAY_IMPORT = {part: {*ORDER[n:], *SHARED} for n, part in enumerate(ORDER)} | {
    "layers": {"layers", "backend", "errors"},
    "backend": {"backend", "errors", "cache"},
    "documents": {"documents", "spans", "corpus", "text", "errors"},
    "spans": {"spans", "corpus", "text", "errors"},
    "corpus": {"corpus", "text", "errors", "cache"},
    "text": {"text", "errors"},
    "options": set(),
    "errors": set(),
    "cache": set(),
}


def imports(path):
    """The full name of everything that a file imports, at its top or within a function."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


IMPORTS = [
    (path.relative_to(PACKAGE), name.split("."))
    for path in PACKAGE.rglob("*.py")
    for name in imports(path)
]


def importers(library):
    return {path.as_posix() for path, name in IMPORTS if name[0] == library}


def loaded_by(*arguments, folder=ROOT):
    """The libraries that are in memory after a command has run."""
    code = (
        f"import sys; sys.path.insert(0, {str(ROOT)!r}); from scratchnmt.commands import main\n"
        "main(standalone_mode=False); print('', *sys.modules)"
    )
    command = [sys.executable, "-c", code, *arguments]
    output = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
    return {name.partition(".")[0] for name in output.splitlines()[-1].decode().split()}


def test_imports_point_one_way():
    own = [(path, name[1]) for path, name in IMPORTS if name[0] == "scratchnmt"]
    assert (Path("models/loss.py"), "layers") in own
    assert not [
        f"{path} imports {part}"
        for path, part in own
        if path.as_posix() not in ("__init__.py", "__main__.py")
        and part not in MAY_IMPORT[Path(path.parts[0]).stem]
    ]


def circle_among(files):
    """A circle of imports among these files, which are given by their modules' names."""

    def module_of(name):
        while name and name not in files:
            name = name.rpartition(".")[0]
        return name

    graph = {name: set(map(module_of, imports(path))) - {"", name} for name, path in files.items()}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return None


@pytest.mark.parametrize("folder", ["scratchnmt", "benchmarks"])
def test_no_modules_import_each_other(folder):
    top = ROOT if folder == "scratchnmt" else ROOT / folder
    files = {
        ".".join(path.relative_to(top).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / folder).rglob("*.py")
    }
    files.pop("scratchnmt", None)  # which imports its names only when they are asked for
    assert len(files) > 10 and circle_among(files) is None


def test_a_circle_is_found_even_within_a_function(tmp_path):
    (tmp_path / "a.py").write_text("import b")
    (tmp_path / "b.py").write_text("def f():\n    from a import g")
    assert set(circle_among({path.stem: path for path in tmp_path.iterdir()})) == {"a", "b"}


def test_nothing_differentiates_for_us_and_nothing_is_unpickled():
    assert importers("numpy")
    for library in "jax", "tensorflow", "autograd", "pickle":
        assert not importers(library)
    assert importers("torch") == {"course/probe.py"}  # a script for the student's own Python


def test_one_file_imports_mpi():
    assert importers("mpi4py") == {"training/parallel/mpi.py"}


def test_help_loads_nothing_heavy():
    loaded = loaded_by("--help")
    assert "click" in loaded
    assert not loaded & {"numpy", "sentencepiece", "sacrebleu", "matplotlib", "rich", "pooch"}


def test_training_without_a_launcher_loads_no_mpi_and_no_plotting(tmp_path):
    loaded = loaded_by("train", *runs.as_flags(runs.settings()), folder=tmp_path)
    assert "numpy" in loaded
    assert not loaded & {"mpi4py", "cupy", "torch", "matplotlib"}
