"""Where the notes are, and what they are called."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from scratchnmt.errors import UserError
from scratchnmt.options import suggestion

PACKAGE = Path(__file__).parents[2]

# Installing puts the notes inside the package. In a checkout they lie beside it.
FOLDER = next(filter(Path.is_dir, [PACKAGE / "derivations"]), PACKAGE.parent / "derivations")
CONTENTS = FOLDER / "README.md"

NUMBERED = re.compile(r"```math\n([^`]*?)\s*\\qquad \(([\d.]+)\)\s*```")


class Formula(NamedTuple):
    latex: str
    note: str  # the name of its file


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def notes() -> list[Path]:
    """The English notes, in order."""
    return sorted(FOLDER.glob("[0-9]*.md"))


def title(note: Path) -> str:
    return read(note).partition("\n")[0].removeprefix("# ")


@cache
def formulas() -> dict[str, Formula]:
    """Every numbered equation of the notes, by its number."""
    return {
        number: Formula(latex, note.name)
        for note in notes()
        for latex, number in NUMBERED.findall(read(note))
    }


def find(name: str) -> Path:
    """The note that is called 4, lstm, 04-lstm or derivations/04-lstm.md."""
    known = {
        key.replace("_", "-"): note
        for note in notes()
        for key in (note.stem, note.stem[:2], str(int(note.stem[:2])), note.stem[3:])
    }
    wanted = Path(name).name.lower().removesuffix(".md").replace("_", "-")
    if wanted not in known:
        hint = suggestion(wanted, known)
        raise UserError(f"There is no note {name}.{hint} `scratchnmt notes` lists them all.")
    return known[wanted]


def in_language(note: Path, language: str) -> Path:
    """A note, or the contents, in English or from the folder of another language."""
    path = note if language == "en" else FOLDER / language / note.name
    if not path.is_file():
        done = [str(int(each.name[:2])) for each in sorted(path.parent.glob("[0-9]*.md"))]
        raise UserError(
            f"Only notes {', '.join(done)} are translated. Leave out --language to read this one."
        )
    return path
