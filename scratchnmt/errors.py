"""The one exception that stands for a mistake the user can put right, and how cures are written."""

import os
import re
import shlex


class UserError(Exception):
    """Its message names the cause and the cure; commands print it without a traceback."""


def quoted(word: str | os.PathLike[str], windows: bool = os.name == "nt") -> str:
    """One argument of a suggested command, as this system's shells would have it typed."""
    text = os.fspath(word)
    if not windows:
        return shlex.quote(text)
    if re.fullmatch(r"[\w.:/\\-]+", text):
        return text
    return '"' + text.replace('"', '""') + '"'  # cmd and PowerShell agree on these


def summary(error: Exception) -> str:
    """The first line of a message that says anything. CuPy's can fill a screen."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip(" =")]
    return lines[0] if lines else type(error).__name__
