"""Bringing the config.json of an earlier format up to date, so that no other code meets one.

The folder on disk is not changed. Each step takes a format to the next.
"""

from pathlib import Path
from typing import Any

from scratchnmt.errors import UserError, quoted

FORMAT = 3

Config = dict[str, Any]


def migrated(config: Config, place: Path) -> Config:
    """`place` is for messages."""
    if "format" not in config and "model_type" in config:
        raise UserError(
            f"{place} is a Hugging Face model. Make it one of ours first: "
            f"scratchnmt import {quoted(place)} --pair SRC-TGT --out MODEL"
        )
    if config["format"] > FORMAT:
        raise UserError(
            f"{place} was saved by a newer scratchnmt, in format {config['format']}; "
            f"this one reads up to format {FORMAT}. Upgrade scratchnmt."
        )
    for version in range(config["format"], FORMAT):
        STEPS[version](config)
    return config | {"format": FORMAT}


def from_1(config: Config) -> None:
    config["model"].setdefault("own", {})
    config["search"].setdefault("no_repeat_ngram", 0)


def from_2(config: Config) -> None:
    config["code_format"] = config["format"]
    # Format 2 lists only the files that were given. Format 1 may not say, and then any will do.
    if (began_with := config["training"].get("began_with")) is not None:
        config["training"]["began_with"] = {"init_from": [], "spm": []} | began_with


STEPS = {1: from_1, 2: from_2}
