"""The sdist, and the wheel built from it, hold all that the checkout's package does."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from importlib import metadata
from pathlib import Path

import pytest

import scratchnmt.__main__
from scratchnmt.commands import COMMANDS
from tests.test_imports import IMPORTS

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "scratchnmt"
NOTES = {path.relative_to(ROOT).as_posix(): path for path in (ROOT / "derivations").rglob("*.*")}
FILES = {f"scratchnmt/{name}": path for name, path in NOTES.items()} | {
    path.relative_to(ROOT).as_posix(): path
    for path in PACKAGE.rglob("*")
    if path.is_file() and path.suffix != ".pyc" and not path.name.startswith((".", "derivations"))
}


def run(*arguments, folder, **variables):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    copy = tmp_path_factory.mktemp("checkout")
    skipped = shutil.ignore_patterns("derivations", "__pycache__")
    for name in "scratchnmt", "derivations":
        shutil.copytree(ROOT / name, copy / name, ignore=skipped)
    for name in "setup.cfg", "pyproject.toml", "MANIFEST.in", "README.md", "LICENSE", "cli.py":
        shutil.copy(ROOT / name, copy)
    run("-m", "build", "--no-isolation", folder=copy)
    return copy / "dist"


@pytest.fixture(scope="module")
def installed(dist, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    with zipfile.ZipFile(*dist.glob("*-py3-none-any.whl")) as wheel:
        wheel.extractall(folder)
    return folder


def test_the_wheel_holds_the_package_and_nothing_else(installed):
    files = [path for path in installed.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    names = {path.relative_to(installed).as_posix() for path in files}
    assert {name for name in names if ".dist-info/" not in name} == FILES.keys()
    assert {Path(name).suffix for name in FILES} >= {".py", ".cu", ".cuh", ".md", ".typed"}


def test_the_sdist_holds_the_notes_as_real_files(dist):
    with tarfile.open(*dist.glob("*.tar.gz")) as sdist:
        regular = {member.name.partition("/")[2] for member in sdist if member.isreg()}
    assert regular >= {*NOTES, "LICENSE", "cli.py"}


def test_every_library_that_is_imported_is_declared(installed):
    (package,) = metadata.distributions(path=[str(installed)])
    required = {re.split(r"[^\w.-]", line)[0].lower() for line in package.requires}
    declared = {name.removesuffix("-py").replace("-", "_") for name in required}
    declared |= {word for name in required for word in name.split("-")}  # cupy-cuda12x
    theirs = Path("course/probe.py")  # a script that runs in the Python of a student's assignment
    used = {name[0] for path, name in IMPORTS if path != theirs}
    used -= {"scratchnmt", "tomllib", *sys.stdlib_module_names}
    assert "numpy" in used
    assert not used - declared
    assert package.version == scratchnmt.__version__
    assert package.entry_points["scratchnmt"].load() is scratchnmt.__main__.main


def test_the_wheel_runs_outside_the_checkout(installed):
    where = run("-c", "import scratchnmt; print(scratchnmt.__file__)", folder=installed)
    assert Path(where.strip()).is_relative_to(installed)
    assert scratchnmt.__version__ in run("-m", "scratchnmt", "--version", folder=installed)
    output = run("-m", "scratchnmt", "gradcheck", "linear", folder=installed)
    assert "Every gradient is right" in output


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("scratchnmt ", COMMANDS),
        ("scratchnmt train --accu", ["--accumulate"]),
        ("scratchnmt train --arch b", ["bahdanau"]),
    ],
)
def test_the_shell_can_complete(line, offered):
    asked = {"_SCRATCHNMT_COMPLETE": "bash_complete", "COMP_WORDS": line}
    output = run("-m", "scratchnmt", folder=ROOT, COMP_CWORD=str(line.count(" ")), **asked)
    assert output.split() == [f"plain,{word}" for word in offered]
