"""Load the corpus that the data flags name."""

from __future__ import annotations

import hashlib
import logging
from collections import Counter
from dataclasses import dataclass, field

from scratchnmt.corpus import demo, downloads
from scratchnmt.corpus.files import TextFile, single_file
from scratchnmt.corpus.languages import UNNAMED, language_code
from scratchnmt.corpus.locate import SPLITS, DataSpec, locate, stated_languages
from scratchnmt.corpus.quoting import QUOTINGS
from scratchnmt.corpus.tables import Table, read_table
from scratchnmt.errors import UserError
from scratchnmt.text.lines import StrPath
from scratchnmt.text.pairs import MAX_DEV_PAIRS, Pairs, content_hash, drop_unusable, hold_out
from scratchnmt.text.sentences import is_chinese

__all__ = [
    "QUOTINGS",
    "SPLITS",
    "Corpus",
    "DataSpec",
    "Pairs",
    "load_corpus",
    "load_split",
    "quick_fingerprint",
    "read_aligned",
]

log = logging.getLogger("scratchnmt")


@dataclass(frozen=True)
class Corpus:
    train: Pairs
    dev: Pairs
    languages: tuple[str, str]
    name: str
    dropped: Counter[str] = field(default_factory=Counter)  # training rows, by reason
    dev_dropped: Counter[str] = field(default_factory=Counter)
    first_pair: tuple[str, str] | None = None  # of the training files, wherever it went
    credit: str = ""
    whole: Pairs | None = None  # train and dev in their files' order, if dev was held out

    def vocabulary_text(self) -> Pairs:
        """What seed 1 trains on, so that runs with any seed share vocabularies for an ensemble."""
        return hold_out(self.whole, 1)[0] if self.whole else self.train

    def fingerprint(self) -> dict[str, str]:
        """Hashes of the text as it was read, so that a change can be named."""
        return {
            "training source": content_hash(self.train.source),
            "training target": content_hash(self.train.target),
            "dev source": content_hash(self.dev.source),
            "dev target": content_hash(self.dev.target),
        }


def load_corpus(spec: DataSpec, seed: int) -> Corpus:
    """The usable training and dev pairs. Without a dev set, `seed` chooses one."""
    table = _read_split(spec, "train")
    assert table is not None  # `locate` refuses a corpus without training text
    languages, dropped = table.languages, table.skipped
    train = _usable(table.pairs, dropped, spec.name)
    first_pair = train.source[0], train.target[0]
    _warn_if_swapped(train, languages)

    dev_dropped: Counter[str] = Counter()
    whole = None
    if table := _read_split(spec, "dev"):
        dev_dropped = table.skipped
        dev = _usable(table.pairs, dev_dropped, f"The dev set of {spec.name}")
    else:
        whole = train
        train, dev = hold_out(whole, seed)
        if not dev:
            dev = train.take(range(min(len(train), MAX_DEV_PAIRS)))
            log.warning(
                "No pairs can be held out without sharing a sentence with the rest, so validation "
                "uses training pairs and will flatter the model. Give a dev set with --dev SRC TGT."
            )
    return Corpus(
        train, dev, languages, spec.name, dropped, dev_dropped, first_pair, _credit(spec), whole
    )


def load_split(spec: DataSpec, split: str, seed: int) -> Pairs:
    """One split for scoring. A split with files of its own comes as it is, with nothing dropped."""
    if split not in SPLITS:
        raise UserError(f"There is no --split {split}. Choose from {', '.join(SPLITS)}.")
    if split == "train" and not spec.is_demo and not locate(spec, "dev"):
        return load_corpus(spec, seed).train
    if table := _read_split(spec, split):
        return table.pairs
    if split == "dev":
        return load_corpus(spec, seed).dev
    raise UserError(
        f"{spec.name} has no test split. Use --split dev for the pairs that training "
        "validates on, or --test SRC TGT."
    )


def read_aligned(src: StrPath, tgt: StrPath, encoding: str | None = None) -> Pairs:
    """Two files, line for line. Nothing is dropped."""
    return _read_aligned(single_file(src), single_file(tgt), encoding)


def quick_fingerprint(spec: DataSpec) -> str:
    """A hash of the training and dev files' raw bytes and of how they are read, not of paths."""
    options = (stated_languages(spec), spec.columns, spec.encoding, spec.quoting)
    digest = hashlib.sha256(repr(options).encode())
    if spec.is_demo:
        digest.update(repr(demo.sentences("train") + demo.sentences("dev")).encode())
    for split in ("train", "dev"):
        for file in locate(spec, split):
            digest.update(repr((split, file.member, file.raw_hash())).encode())
    return digest.hexdigest()[:32]


def _read_split(spec: DataSpec, split: str) -> Table | None:
    languages = stated_languages(spec)
    files = locate(spec, split)
    if len(files) == 1:
        return read_table(files[0], languages, spec.columns, spec.encoding, spec.quoting)
    if split == "train" and spec.columns:
        raise UserError(f"--columns applies to a table, and {spec.name} is not one. Leave it out.")
    if files:
        pairs = _read_aligned(files[0], files[1], spec.encoding)
    elif spec.is_demo:
        chinese, english = map(list, zip(*demo.sentences(split)))
        pairs = Pairs(english, chinese) if languages == ("en", "zh") else Pairs(chinese, english)
    else:
        return None
    return Table(pairs, languages or UNNAMED, Counter())


def _read_aligned(src: TextFile, tgt: TextFile, encoding: str | None) -> Pairs:
    source, target = list(src.lines(encoding)), list(tgt.lines(encoding))
    if len(source) != len(target):
        counts = f"{src} has {len(source)} lines but {tgt} has {len(target)}."
        if _last_filled(source) != _last_filled(target):
            raise UserError(f"{counts}\nEach line of one must translate that line of the other.")
        log.warning(f"{counts} Their text ends on the same line; the extra blank ones are ignored.")
        del source[len(target) :], target[len(source) :]
    return Pairs(source, target)


def _last_filled(lines: list[str]) -> int:
    return next((n for n in range(len(lines), 0, -1) if lines[n - 1].strip()), 0)


def _warn_if_swapped(pairs: Pairs, languages: tuple[str, str]) -> None:
    named = [language_code(language) == "zh" for language in languages]
    seen = [is_chinese(pairs.source), is_chinese(pairs.target)]
    if named[0] != named[1] and seen == named[::-1] and "ja" not in map(language_code, languages):
        log.warning(
            f"The pair is {'-'.join(languages)}, but the Chinese text is on the other side. "
            "Swap the files, or the columns with --columns 2,1."
        )


def _usable(pairs: Pairs, dropped: Counter[str], name: str) -> Pairs:
    pairs = drop_unusable(pairs, dropped)
    if not pairs:
        why = ", ".join(f"{reason}: {count:,}" for reason, count in dropped.items())
        raise UserError(f"{name}: no usable pairs ({why or 'no text'}). Check the files.")
    return pairs


def _credit(spec: DataSpec) -> str:
    if spec.is_demo:
        return demo.CREDIT
    if spec.data == "multi30k":
        return downloads.MULTI30K_CREDIT
    return downloads.TATOEBA_CREDIT if spec.name.startswith("tatoeba:") else ""
