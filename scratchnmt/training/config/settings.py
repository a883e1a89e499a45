"""Reading and checking what the user gives to `train`, in flags, arguments or a config file.

The options themselves are declared in scratchnmt/options.py.
"""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from scratchnmt.errors import UserError
from scratchnmt.options import OPTIONS, check_values, flag, suggestion
from scratchnmt.storage.code import given_architecture
from scratchnmt.training.config.own_optimizer import given_optimizer
from scratchnmt.training.config.presets import PRESETS, Settings, built_in_options

SWITCHES = "resume", "overwrite", "profile", "trust_code"  # which a config file cannot hold
TEXTS = "pair", "columns", "encoding", "quoting", "preset", "device", "precision", "kernels"
PATHS = "data", "back_translate", "with_model", "out", "init_from"
TWO_FILES = "train", "dev", "spm"
KEYS = *SWITCHES, *TEXTS, *PATHS, *TWO_FILES
"""The settings that are not options."""


def read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The keys of a TOML file, which are the flags' names with either - or _."""
    import webencodings

    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    if not (is_path(path) and path):
        raise UserError(f"--config takes the path of a file, not {path!r}.")
    try:
        text, _ = webencodings.decode(
            Path(path).expanduser().read_bytes(), "utf-8", errors="strict"
        )
        config = {key.replace("-", "_"): value for key, value in tomllib.loads(text).items()}
    except ValueError as error:
        raise UserError(f"{path} is not TOML in UTF-8: {error}") from error
    if "with" in config:  # which Python cannot take as the name of an argument
        config["with_model"] = config.pop("with")
    return config


def checked_layers(config: Any, flags: Settings) -> list[Settings]:
    """The config file's settings and the flags. An --arch becomes a name, with `architecture`."""
    layers = [{} if config is None else read_config(config), flags]
    places, own = [f"{config}: ", ""], [*built_in_options()]
    named = [(layer, where) for layer, where in zip(layers, places) if "arch" in layer]
    found = None
    for layer, where in named[-1:]:
        try:
            found = given_architecture(layer["arch"])
        except UserError as error:
            raise UserError(f"{where}{error}") from None
        layer["arch"] = found.name
        own += found.kind.OPTIONS
    code: Settings = {"architecture": found} if found else {}
    for layer, where in zip(layers, places):
        if "optimizer" in layer:
            try:
                layer["optimizer"], code["optimizer_code"] = given_optimizer(layer["optimizer"])
            except UserError as error:
                raise UserError(f"{where}{error}") from None
        check(layer, own, where)
    return [*layers, code] if code else layers


def check(settings: Settings, own: Iterable[str] = (), where: str = "") -> None:
    """Refuse a key that is not a setting, or a value that its setting cannot take.

    The values of `own`, the options of architectures, wait until the architecture is certain.
    """
    known = [*OPTIONS, *own, *(name for name in KEYS if not (where and name in SWITCHES))]
    try:
        for name, value in settings.items():
            if name not in known:
                raise ValueError(f"there is no option {name}.{suggestion(name, known)}")
            if name in KEYS:
                check_key(name, value)
        check_values({name: value for name, value in settings.items() if name in OPTIONS})
    except ValueError as error:
        raise UserError(f"{where}{error}") from None
    if settings.get("preset", "small") not in PRESETS:
        raise UserError(f"{where}--preset is one of {', '.join(PRESETS)}.")
    if settings.get("batch_size") and settings.get("batch_tokens"):
        raise UserError(f"{where}give --batch-size or --batch-tokens, not both.")


def check_key(name: str, value: Any) -> None:
    """`data` and `train` may also be a list of what they take."""
    listed = isinstance(value, list | tuple) and len(value) > 0
    several = listed and (name == "data" or (name == "train" and not is_path(value[0])))
    for each in value if several else [value]:
        if name in SWITCHES:
            if not isinstance(each, bool):
                raise ValueError(f"{name} is true or false, not {each!r}.")
        elif name in TWO_FILES:
            if not (isinstance(each, list | tuple) and len(each) == 2 and all(map(is_path, each))):
                raise ValueError(f"{name} takes two files, the source and the target.")
        elif not (isinstance(each, str) or (name in PATHS and is_path(each))):
            raise ValueError(f"{name} takes text, not {each!r:.80}.")
        if name not in TEXTS and "" in (each if name in TWO_FILES else [each]):
            raise ValueError(f"{flag(name)} is empty. Give a path, or leave it out.")


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)
