"""The data flags as one object, and as a model folder records them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from scratchnmt.errors import UserError
from scratchnmt.text.pairs import Pairs, content_hash

Origin = str | tuple[str, str]  # a value of --data, or the two files of a --train

_HOW_TO_READ = "pair", "columns", "encoding", "quoting"


@dataclass(frozen=True)
class DataSpec:
    """The data flags. With none of `data`, `train` and `pairs`, the corpus is `demo`."""

    data: str | None = None
    pair: str | None = None
    train: tuple[str, str] | None = None
    dev: tuple[str, str] | None = None
    columns: str | None = None
    encoding: str | None = None
    quoting: str | None = None
    more: tuple[Origin, ...] | None = None  # further corpora, which are read in the same way
    pairs: Pairs | str | None = None  # given in Python. A model's record keeps only their hash.

    @property
    def is_demo(self) -> bool:
        named = self.train or self.more or self.pairs is not None
        return not named and self.data in (None, "demo")

    @property
    def is_download(self) -> bool:
        return self.data == "multi30k" or str(self.data).startswith("tatoeba:")

    @property
    def name(self) -> str:
        if self.more:
            return " + ".join(corpus.name for corpus in self.corpora())
        if self.pairs is not None:
            return "pairs"
        return " and ".join(map(str, self.train)) if self.train else str(self.data or "demo")

    def corpora(self) -> list[DataSpec]:
        """One spec for each corpus. --dev goes with the first."""
        rest = replace(self, data=None, train=None, dev=None, more=None, pairs=None)
        return [
            replace(self, more=None),
            *(
                replace(rest, data=o) if isinstance(o, str) else replace(rest, train=o)
                for o in self.more or ()
            ),
        ]

    def pairs_hash(self) -> str | None:
        if isinstance(self.pairs, Pairs):
            return content_hash(self.pairs.source) + content_hash(self.pairs.target)
        return self.pairs

    def record(self) -> dict[str, Any]:
        """For config.json. Paths are absolute, so that a run can be resumed from anywhere."""
        first, *others = (corpus._anchored() for corpus in self.corpora())
        if others:
            return {"data": first, "more_data": [each["data"] or each["train"] for each in others]}
        return {"data": first}

    def _anchored(self) -> dict[str, Any]:
        def absolute(path: str) -> str:
            return str(Path(path).expanduser().absolute())

        is_path = self.data and not self.is_download and not self.is_demo
        values = {
            "data": absolute(str(self.data)) if is_path else self.data,
            "train": self.train and list(map(absolute, self.train)),
            "dev": self.dev and list(map(absolute, self.dev)),
            **{name: getattr(self, name) for name in _HOW_TO_READ},
        }
        return values if self.pairs is None else values | {"pairs": self.pairs_hash()}


def data_spec(settings: Mapping[str, Any]) -> DataSpec:
    """From the options of `train`, where `data` and `train` each name one corpus or a list."""
    data, train, dev, pairs = (settings.get(name) for name in ("data", "train", "dev", "pairs"))
    origins: list[Origin] = []
    if data is not None:
        origins += map(os.fspath, [data] if _is_path(data) else data)
    if train:
        origins += map(_two_files, [train] if _is_path(train[0]) else train)
    if len(set(origins)) < len(origins):
        raise UserError("A corpus is named twice. Name each one once.")
    first = origins.pop(0) if origins and pairs is None else None
    return DataSpec(
        data=first if isinstance(first, str) else None,
        train=first if isinstance(first, tuple) else None,
        dev=_two_files(dev) if dev else None,
        more=tuple(origins) or None,
        pairs=pairs if pairs is None or isinstance(pairs, str | Pairs) else as_pairs(pairs),
        **{name: settings.get(name) for name in _HOW_TO_READ},
    )


def recorded(training: Mapping[str, Any]) -> dict[str, Any]:
    """The settings from which `data_spec` makes again the spec that a model recorded."""
    settings = {key: value for key, value in training.get("data", {}).items() if value is not None}
    if more := training.get("more_data"):
        origins = [settings.pop(key) for key in ("data", "train") if key in settings] + more
        for key, kind in ("data", str), ("train", list):
            if found := [origin for origin in origins if isinstance(origin, kind)]:
                settings[key] = found
    return settings


def as_pairs(rows: Iterable[Any]) -> Pairs:
    source, target = [], []
    for number, row in enumerate(rows, 1):
        cells = (
            list(row) if isinstance(row, Iterable) and not isinstance(row, str | Mapping) else []
        )
        if len(cells) != 2 or not all(isinstance(cell, str) for cell in cells):
            raise UserError(
                f"Item {number} of pairs is {row!r:.80}. Each is two strings: (source, target)."
            )
        source.append(without_surrogates(cells[0]))
        target.append(without_surrogates(cells[1]))
    return Pairs(source, target)


def without_surrogates(text: str) -> str:
    """Python and JSON allow half of a surrogate pair, which UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _two_files(paths: Any) -> tuple[str, str]:
    source, target = map(os.fspath, paths)
    return source, target
