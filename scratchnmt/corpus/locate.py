"""From the data flags to the files of a split, without reading them."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from scratchnmt.corpus import downloads
from scratchnmt.corpus.files import TextFile, files_in, is_zip, single_file
from scratchnmt.corpus.languages import UNNAMED, is_language, language_code, parse_pair
from scratchnmt.errors import UserError

SPLITS = ("train", "dev", "test")
_STEMS = {"train": ("train",), "dev": ("dev", "valid", "val", "validation"), "test": ("test",)}
_TABLE_SUFFIXES = ("tsv", "csv", "txt")

Files = tuple[TextFile, ...]  # two aligned files, one table, or none if the split is absent


@dataclass(frozen=True)
class DataSpec:
    """The data flags. With neither `data` nor `train`, the corpus is `demo`."""

    data: str | None = None
    pair: str | None = None
    train: tuple[str, str] | None = None
    dev: tuple[str, str] | None = None
    columns: str | None = None
    encoding: str | None = None
    quoting: str | None = None

    @property
    def is_demo(self) -> bool:
        return not self.train and self.data in (None, "demo")

    @property
    def name(self) -> str:
        if self.is_demo:
            return "demo"
        return " and ".join(map(str, self.train)) if self.train else str(self.data)


def stated_languages(spec: DataSpec) -> tuple[str, str] | None:
    """The languages as far as the flags give them. A table may still name its own."""
    if spec.data and spec.train:
        raise UserError("--data and --train both name a corpus. Give one of them.")
    if spec.dev and not spec.data and not spec.train:
        raise UserError("--dev names no training text. Add --train SRC TGT or --data.")
    pair = parse_pair(spec.pair) if spec.pair else None
    if spec.is_demo or spec.data == "multi30k":
        other = "zh" if spec.is_demo else "de"
        source, target = map(language_code, pair or (other, "en"))
        if {source, target} != {other, "en"}:
            raise UserError(
                f"{spec.name} has no pair {spec.pair}. Use --pair {other}-en or en-{other}, "
                "or name another corpus with --data."
            )
        return source, target
    if spec.train and not pair:
        source, target = (_suffix(TextFile(Path(path))) for path in spec.train)
        return (source, target) if is_language(source) and is_language(target) else UNNAMED
    return pair


def locate(spec: DataSpec, split: str) -> Files:
    """The files of one split, downloaded if need be. `demo` has none."""
    languages = stated_languages(spec)
    if named := {"train": spec.train, "dev": spec.dev}.get(split):
        return tuple(map(single_file, named))
    if spec.is_demo or spec.data is None:
        return ()
    data = str(spec.data)
    if data == "multi30k" and languages:
        return tuple(TextFile(downloads.fetch_multi30k(split, name)) for name in languages)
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
        return (files[0],) if split == "train" else ()
    return _in_folder(path, files, split, languages)


def _suffix(file: TextFile) -> str:
    return file.name.rpartition(".")[2]


def _in_folder(
    folder: Path, files: list[TextFile], split: str, languages: tuple[str, str] | None
) -> Files:
    """`train.zh` and `train.en`, or one table such as `train.tsv`."""
    for stem in _STEMS[split]:
        if found := [file for file in files if file.name.rpartition(".")[0] == stem]:
            break
    else:
        if split != "train":
            return ()
        raise UserError(
            f"{folder} has no files such as train.zh and train.en, or train.tsv. "
            "Rename them, or name them with --train SRC TGT."
        )
    tables = [file for file in found if _suffix(file) in _TABLE_SUFFIXES]
    sides = [file for file in found if file not in tables]
    if languages:
        source, target = (_side(sides, language) for language in languages)
        if source and target and source != target:
            return source, target
    if len(tables) == 1:
        return (tables[0],)
    names = ", ".join(file.name for file in found)
    suffixes = sorted(set(map(_suffix, sides)), key=lambda name: (name in ("en", "tgt"), name))
    if len(suffixes) < 2:
        raise UserError(f"{folder} has {names} for {split}. It needs two sides or one table.")
    raise UserError(
        f"{folder} has {names}. Say which to translate from and into, "
        f"as in --pair {suffixes[0]}-{suffixes[-1]}."
    )


def _side(files: list[TextFile], language: str) -> TextFile | None:
    """The file that ends in the language as it was written, or else in another name for it."""
    matches = [file for file in files if _suffix(file) == language.lower()]
    matches = matches or [f for f in files if language_code(_suffix(f)) == language_code(language)]
    if len({str(file).removesuffix(".gz") for file in matches}) > 1:
        raise UserError(f"Both {matches[0]} and {matches[1]} could be meant. Keep only one.")
    return matches[0] if matches else None
