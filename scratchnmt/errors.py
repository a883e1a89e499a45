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
