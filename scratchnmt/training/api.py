"""`scratchnmt.train`: the command of that name as a function."""

import inspect
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from scratchnmt.corpus.spec import as_pairs
from scratchnmt.errors import UserError
from scratchnmt.options import OPTIONS, plain
from scratchnmt.training.config import presets
from scratchnmt.training.config.settings import KEYS, checked_layers
from scratchnmt.training.monitoring.logger import Callback
from scratchnmt.training.parallel import join_group
from scratchnmt.training.run import run

StrPath = str | os.PathLike[str]


def train(
    *,
    data: StrPath | Sequence[StrPath] | None = None,
    train: Sequence[StrPath] | Sequence[Sequence[StrPath]] | None = None,
    pairs: Iterable[Sequence[str]] | None = None,
    dev: Sequence[StrPath] | None = None,
    pair: str | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    quoting: str | None = None,
    back_translate: StrPath | None = None,
    with_model: StrPath | None = None,
    spm: Sequence[StrPath] | None = None,
    out: StrPath | None = None,
    preset: str | None = None,
    config: StrPath | None = None,
    init_from: StrPath | None = None,
    resume: bool = False,
    overwrite: bool = False,
    profile: bool = False,
    device: str | None = None,
    precision: str | None = None,
    kernels: str | None = None,
    trust_code: bool = False,
    progress: Callback | None = None,
    **options: Any,
) -> Path | None:
    """Train a model and return its folder.

    The arguments are the flags of `scratchnmt train`, with _ for -, as in
    `train(data="corpus", pair="zh-en", out="model", max_minutes=10)`. None leaves a value to the
    config file or the preset. A mistake raises `UserError`.

    `pairs` is a corpus in memory, as (source, target) strings. `arch` may be a class. `progress` is
    called with each row of metrics.jsonl; the same news goes to the logger `scratchnmt`, at the
    level INFO. With `profile`, a table is printed, nothing is kept and the result is None.
    """
    arguments = dict(locals())
    named = {name: arguments[name] for name in KEYS} | options
    flags = {name: plain(value) for name, value in named.items() if value is not None}
    group = join_group()
    with group.working():
        layers = checked_layers(config, flags)
        if progress is not None and not callable(progress):
            raise UserError(f"progress takes a function of one row, not {progress!r}.")
        if pairs is not None:
            flags["pairs"] = as_pairs(rows_of(pairs))
        if resume and overwrite:
            raise UserError("Give --resume or --overwrite, not both.")
        if resume and "out" not in presets.merge(layers):
            raise UserError("--resume needs --out, to say which run.")
        return run(layers, group, progress)


def rows_of(pairs: Any) -> Iterable[Any]:
    if isinstance(pairs, str | bytes | os.PathLike) or not isinstance(pairs, Iterable):
        raise UserError(
            f"pairs takes (source, target) strings, not {pairs!r:.80}. A file is data=."
        )
    if hasattr(pairs, "itertuples"):  # a pandas table would give the names of its columns
        return pairs.itertuples(index=False)
    return pairs


def with_option_keywords(signature: inspect.Signature) -> inspect.Signature:
    """With each option by its name, for `help` and for completion in a notebook."""
    *named, others = signature.parameters.values()
    keyword = inspect.Parameter.KEYWORD_ONLY
    each = [
        inspect.Parameter(name, keyword, default=None, annotation=type(option.default) | None)
        for name, option in OPTIONS.items()
    ]
    return signature.replace(parameters=[*named, *each, others])


train.__signature__ = with_option_keywords(inspect.signature(train))  # type: ignore[attr-defined]
