"""From the data flags of a corpus to the files of a split, without reading them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from scratchnmt.corpus import downloads
from scratchnmt.corpus.files import TextFile, files_in, is_zip, single_file
from scratchnmt.corpus.formats import READERS
from scratchnmt.corpus.languages import UNNAMED, closest, is_language, language_code, parse_pair
from scratchnmt.corpus.spec import DataSpec
from scratchnmt.errors import UserError

SPLITS = ("train", "dev", "test")
_STEMS = {"train": ("train",), "dev": ("dev", "valid", "val", "validation"), "test": ("test",)}
_PLAIN_TABLES = ("tsv", "csv", "txt")
_SHARD = r"-\d+-of-\d+(?:-\w+)?"  # Hugging Face's train-00000-of-00002.parquet
_PAIR = r"\.[\w@]+-[-\w@]+"  # train.de-en.de

Files = tuple[TextFile, ...]  # two aligned files, or one table


def stated_languages(spec: DataSpec) -> tuple[str, str] | None:
    """The languages as far as the flags give them. A table may still name its own."""
    if spec.dev and not spec.data and spec.is_demo:
        raise UserError("--dev names no training text. Add --train SRC TGT or --data.")
    pair = parse_pair(spec.pair) if spec.pair else None
    if spec.is_demo or spec.data in ("demo", "multi30k"):
        other = "de" if spec.data == "multi30k" else "zh"
        source, target = map(language_code, pair or (other, "en"))
        if {source, target} != {other, "en"}:
            raise UserError(
                f"{spec.data or 'demo'} has no pair {spec.pair}. Use --pair {other}-en or "
                f"en-{other}, or name another corpus with --data."
            )
        return source, target
    if spec.train and not pair:
        source, target = (TextFile(Path(path)).suffix for path in spec.train)
        return (source, target) if is_language(source) and is_language(target) else UNNAMED
    return pair


def locate(spec: DataSpec, split: str) -> list[Files]:
    """The parts of one split, downloaded if need be. `demo` and an absent split have none."""
    languages = stated_languages(spec)
    if named := {"train": spec.train, "dev": spec.dev}.get(split):
        return [tuple(map(single_file, named))]
    if spec.is_demo or spec.data is None:
        return []
    data = str(spec.data)
    if data == "multi30k" and languages:
        return [tuple(TextFile(downloads.fetch_multi30k(split, name)) for name in languages)]
    if data.startswith("tatoeba:"):
        path = downloads.fetch_tatoeba(data.removeprefix("tatoeba:").lower())
    else:
        path = Path(data).expanduser()
    if not data or not path.exists():
        raise UserError(
            f"There is no file or folder {data}. "
            "--data takes a folder, a table, demo, multi30k or tatoeba:<code>."
        )
    if not path.is_dir() and not path.is_file():
        raise UserError(f"{path} can be read only once. Save it to a file and name that.")
    files = files_in(path) if path.is_dir() or is_zip(path) else [TextFile(path)]
    if len(files) == 1 and not path.is_dir():
        return [(files[0],)] if split == "train" else []
    found = _of_split(files, split)
    if not found and split == "train":
        found = _unsplit(path, files)
    if found and all(re.search(_SHARD, file.name) and file.suffix in READERS for file in found):
        return [(file,) for file in found]
    return [_choose(path, found, split, languages)] if found else []


def files_of(spec: DataSpec, splits: Sequence[str] = SPLITS) -> list[TextFile]:
    """Every file of these splits, in all the corpora."""
    parts = (files for each in spec.corpora() for split in splits for files in locate(each, split))
    return [file for files in parts for file in files]


def _stem(file: TextFile) -> str:
    return file.name.rpartition(".")[0]


def _of_split(files: list[TextFile], split: str) -> list[TextFile]:
    """The files named for a split. Longer names count only in a folder without a plain `train`."""
    ending = "" if "train" in map(_stem, files) else f"(?:{_SHARD}|{_PAIR})?"
    for stem in _STEMS[split]:
        if found := [file for file in files if re.fullmatch(stem + ending, _stem(file))]:
            return found
    return []


def _unsplit(folder: Path, files: list[TextFile]) -> list[TextFile]:
    """A corpus as OPUS publishes it: one name, with each language as its suffix."""
    held_out = _of_split(files, "dev") + _of_split(files, "test")
    files = [file for file in files if file not in held_out]
    # In Books.en-fr.en, the name itself says that its suffix is a language.
    sides = [file for file in files if file.suffix in _stem(file).rpartition(".")[2].split("-")]
    if len(sides) != 2:
        sides = [file for file in files if is_language(file.suffix)]
    if len(sides) < 2 or len(set(map(_stem, sides))) > 1:
        raise UserError(
            f"{folder} has no files such as train.zh and train.en, or train.tsv. "
            "Rename them, or name them with --train SRC TGT."
        )
    return sides


def _choose(
    folder: Path, found: list[TextFile], split: str, languages: tuple[str, str] | None
) -> Files:
    """`train.zh` and `train.en`, or else one table such as `train.tsv`."""
    sides = [file for file in found if file.suffix not in (*_PLAIN_TABLES, *READERS)]
    if languages:
        source, target = (_side(sides, language) for language in languages)
        if source and target and source != target:
            return source, target
    tables = [file for file in found if file.suffix in _PLAIN_TABLES]
    tables = tables or [file for file in found if file.suffix in READERS]
    if len(tables) == 1:
        return (tables[0],)
    names = ", ".join(file.name for file in found)
    suffixes = sorted({f.suffix for f in sides}, key=lambda name: (name in ("en", "tgt"), name))
    if len(suffixes) < 2:
        raise UserError(f"{folder} has {names} for {split}. It needs two sides or one table.")
    example = "-".join(name.replace("-", "_") for name in (suffixes[0], suffixes[-1]))
    raise UserError(
        f"{folder} has {names}. Say which to translate from and into, as in --pair {example}."
    )


def _side(files: list[TextFile], language: str) -> TextFile | None:
    matches = [files[index] for index in closest(language, [file.suffix for file in files])]
    if len({str(file).removesuffix(".gz") for file in matches}) > 1:
        raise UserError(f"Both {matches[0]} and {matches[1]} could be meant. Keep only one.")
    return matches[0] if matches else None
