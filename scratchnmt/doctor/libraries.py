"""The first half of `scratchnmt doctor`, which must run even when a library is broken."""

import platform
from collections.abc import Iterator
from importlib import import_module, metadata
from typing import NamedTuple

from scratchnmt import __version__

SHOWN = ("numpy", "sentencepiece", "sacrebleu", "safetensors", "click")
SHOWN_FOR_GPU = ("cupy-cuda12x", "cupy-cuda13x", "nvmath-python")
NEEDED = (
    *SHOWN,
    *("filelock", "langcodes", "language_data", "latex2mathml", "lxml.etree", "markdown_it"),
    *("matplotlib", "pooch", "pygments", "regex", "requests", "rich", "sentencex"),
    *("msgspec", "platformdirs", "psutil", "threadpoolctl", "webencodings"),
    *("babel", "pyromark", "unicode_rbnf"),
)


class Finding(NamedTuple):
    topic: str
    text: str
    ok: bool = True  # something optional that is absent is not a fault


def installation() -> Iterator[Finding]:
    yield Finding("scratchnmt", __version__)
    yield Finding("Python", f"{platform.python_version()} on {platform.platform()}")
    found = ((n, each) for n in SHOWN + SHOWN_FOR_GPU for each in metadata.distributions(name=n))
    yield Finding("Libraries", ", ".join(f"{name} {each.version}" for name, each in found))
    for name in NEEDED:
        try:
            import_module(name)
        except Exception as error:  # a binary of the wrong kind may raise anything
            cause = str(error).strip().partition("\n")[0]
            yield Finding(name, f"cannot be imported: {type(error).__name__}: {cause}", ok=False)
