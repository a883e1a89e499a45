"""The catalogue of exercises, read from the files under exercises/, and writing one out."""

import ast
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from scratchnmt.errors import UserError, quoted

FORWARD = "_forward"
"""Added to a layer's name, it names the exercise in which the forward pass is to be written."""

CITATION = re.compile(r"\((\d+)(?:\.(\d+))?\)")
BLANK = "raise NotImplementedError"

HEADER = '''\
"""{title}

{task}

    scratchnmt gradcheck {file}

The numbers in round brackets are equations in derivations/{note}.md and the notes before it.
"""

'''
FOOTER = '\n\nEXERCISE = "{name}"  # tells `scratchnmt gradcheck` which inputs to try\n'


@dataclass(frozen=True)
class Exercise:
    path: Path

    @property
    def source(self) -> str:
        return self.path.read_text(encoding="utf-8")

    @property
    def note(self) -> str:
        return str(re.findall(r"derivations/(\S+)\.md", self.source)[0])

    @property
    def is_layer(self) -> bool:
        return "def backward(" in self.source

    @property
    def place(self) -> tuple[int, int]:
        """Its note's number, and the first of that note's equations that it cites."""
        chapter = int(self.note[:2])
        numbers = [int(n) for c, n in CITATION.findall(self.source) if n and int(c) == chapter]
        return chapter, min(numbers, default=0)

    def equations(self) -> dict[str, str]:
        """The table in the docstring of the function that is left to write."""
        return dict(re.findall(r"^ +([\w.]+): (\(\d.*)$", self.source, re.MULTILINE))

    def method(self, name: str) -> ast.FunctionDef:
        functions = (n for n in ast.walk(ast.parse(self.source)) if isinstance(n, ast.FunctionDef))
        return [function for function in functions if function.name == name][-1]

    def forward_equations(self) -> str:
        forward = self.method("forward")
        lines = self.source.splitlines()[forward.lineno : forward.end_lineno]
        comments = "".join(line.partition("#")[2] for line in lines)
        return ", ".join(dict.fromkeys(match[0] for match in CITATION.finditer(comments)))

    def without_forward(self) -> str:
        """The source with `forward` cut down to its docstring, and with no `backward`."""
        lines, forward = self.source.splitlines(), self.method("forward")
        kept = lines[: forward.body[0].end_lineno]
        between = lines[forward.end_lineno : self.method("backward").lineno - 2]
        return "\n".join([*kept, f"        {BLANK}", *between, ""])

    def text(self, name: str, file: str) -> str:
        source, task = self.source, "Fill in the last function of this file."
        if name.endswith(FORWARD):
            source = self.without_forward()
            task = (
                f"Write `forward` from the equations {self.forward_equations()}. "
                "It returns a pair: its result, and a cache, for which None will do."
            )
        docstring, _, code = source.partition('"""\n\n')
        if "import numpy" not in code:
            code = code.replace("from scratchnmt", "import numpy as np\n\nfrom scratchnmt", 1)
        header = HEADER.format(
            title=docstring.strip('"').partition(" Derivation:")[0],
            task=textwrap.fill(f"{task} Then check it with", 100),
            file=quoted(file).replace("\\", "\\\\").replace('"', '\\"'),
            note=self.note,
        )
        return header + code + FOOTER.format(name=name)


EXERCISES = {
    exercise.path.stem: exercise
    for exercise in sorted(
        map(Exercise, sorted(Path(__file__).with_name("exercises").glob("[!_]*.py"))),
        key=lambda exercise: exercise.place,
    )
}
"""By name, in the order of the notes."""


def find_exercise(name: str) -> Exercise:
    exercise = EXERCISES.get(name.removesuffix(FORWARD))
    if exercise is None:
        raise UserError(f"There is no exercise '{name}'. Choose from {', '.join(EXERCISES)}.")
    if name.endswith(FORWARD) and not exercise.is_layer:
        raise UserError(f"{exercise.path.stem} is not a layer, so it has no forward pass to write.")
    return exercise


def write_exercise(name: str, path: Path) -> None:
    """Write the exercise to a file that does not exist yet."""
    text = find_exercise(name).text(name, path.name)
    if path.suffix != ".py":
        raise UserError(f"The exercise is Python code, so give it a name ending in .py: {path}")
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise UserError(f"{path} exists and may hold your work. Name another with -o.") from None
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None


def where_to_read(name: str, tensor: str) -> str:
    """The equations that give one result of an exercise, or nothing if there are none to name."""
    exercise = EXERCISES.get(name.removesuffix(FORWARD))
    if exercise is None:
        return ""
    table = exercise.equations()
    numbers = table.get(tensor) or table.get(tensor.split(".")[0])
    if name.endswith(FORWARD):
        numbers = exercise.forward_equations()
    if numbers is None:  # a parameter that the student added
        return ""
    earlier = any(n and int(c) != exercise.place[0] for c, n in CITATION.findall(numbers))
    return (
        f"See {numbers} in derivations/{exercise.note}.md{' and the note it builds on' * earlier}."
    )
