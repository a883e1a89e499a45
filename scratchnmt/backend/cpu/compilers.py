"""Finding a C++ compiler, and the flags in which compilers differ."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

Command = tuple[str, ...]

NAMES = "g++", "clang++", "c++"
GET_ONE = {
    "darwin": "run xcode-select --install, or pip install ziglang",
    "win32": "run pip install ziglang, which is the extra [compiler]",
}.get(sys.platform, "install g++, or run pip install ziglang")


def find_compiler() -> Command | None:
    """The one that CXX names, or else the system's, or else that of the package ziglang."""
    for name, *arguments in _candidates():
        if (path := shutil.which(name)) and not _is_apples_stub(path):
            return path, *arguments
    return None


def _candidates() -> Iterator[Command]:
    if named := os.environ.get("CXX", "").strip():
        yield (named,)  # a path, which may hold spaces
        yield tuple(word.strip('"') for word in _words(named))
        return
    yield from ((name,) for name in NAMES)
    if (zig := find_spec("ziglang")) and zig.origin:
        yield str(Path(zig.origin).with_name("zig.exe" if os.name == "nt" else "zig")), "c++"


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command, posix=os.name != "nt")
    except ValueError:  # a quotation mark is not closed
        return [command]


def _is_apples_stub(path: str) -> bool:
    """Without Xcode's tools, running a compiler in /usr/bin opens a dialog that offers them."""
    if sys.platform != "darwin" or Path(path).resolve().parent != Path("/usr/bin"):
        return False
    tools = _output(("/usr/bin/xcode-select", "--print-path")).strip()
    return not (tools and Path(tools).is_dir())


def is_zig(compiler: Command) -> bool:
    return any(Path(word).stem in ("zig", "ziglang", "python-zig") for word in compiler)


def flags_for(compiler: Command, vector_flags: tuple[str, ...]) -> list[str]:
    """`vector_flags` are as GCC spells them."""
    flags = list(vector_flags)
    if is_zig(compiler):  # which has its own names for processors
        cpus = [flag.partition("=")[2] for flag in flags if flag.startswith("-march=")]
        flags = [flag for flag in flags if not re.match("-march=|-mtune=", flag)]
        cpu = (cpus or ["baseline"])[0].replace("armv8.2-a", "generic+v8_2a").replace("-", "_")
        flags += [f"-mcpu={cpu}", "-g0", "-w"]
    if sys.platform != "win32":
        return [*flags, "-fPIC", "-pthread"]
    if is_zig(compiler):
        return flags
    if "clang" in _output((*compiler, "--version")):
        return [*flags, "-static"]
    return [*flags, "-static", "-Wa,-muse-unaligned-vector-move"]  # GCC misaligns its stack there


@cache
def _output(command: Command) -> str:
    try:
        return subprocess.run(command, capture_output=True).stdout.decode(errors="replace")
    except OSError:
        return ""
