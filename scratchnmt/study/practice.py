"""Exercises: a layer's real forward pass in a file of its own, with the backward pass left out."""

import runpy
import shlex
import textwrap
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from scratchnmt.checking.gradcheck import Probe
from scratchnmt.checking.verdict import GradientError, Report
from scratchnmt.errors import UserError
from scratchnmt.study.checks import CHECKS
from scratchnmt.study.excerpt import forward_only, signature


class Exercise(NamedTuple):
    note: str
    returns: str
    equations: dict[str, str]  # by tensor, as the checker names it


def recurrent(note: str, through_time: str) -> Exercise:
    """Every gradient of a recurrent layer rests on the loop through time."""
    own = {"weight_ih": "(4.14)", "weight_hh": "(4.15)", "bias_ih": "(4.16)", "bias_hh": "(4.16)"}
    equations = {
        name: f"{through_time}, then {last}" for name, last in (own | {"x": "(4.13)"}).items()
    }
    returns = "dx (T, B, I) and the gradient of the initial state (P, B, H)"
    return Exercise(note, returns, equations | {"initial": through_time})


def attention(note: str, scores: str, **equations: str) -> Exercise:
    """Every gradient of an attention layer rests on that of its scores."""
    equations["key_projection.weight"] = f"{equations.pop('keys')} and (5.10)"
    equations["states"] = f"{equations['key_projection.weight']}, with (5.9)"
    returns = "dqueries (T, B, H) and dstates (S, B, D)"
    return Exercise(
        note, returns, {name: f"{scores}, then {own}" for name, own in equations.items()}
    )


EXERCISES = {
    "linear": Exercise("01-linear", "dx", {"weight": "(1.3)", "bias": "(1.4)", "x": "(1.2)"}),
    "embedding": Exercise("02-embedding", "nothing: ids have no gradient", {"weight": "(2.2)"}),
    "conv1d": Exercise(
        "03-conv1d", "dx", {"weight": "(3.4)", "bias": "(3.5)", "x": "(3.6) to (3.8)"}
    ),
    "lstm": recurrent("04-lstm", "(4.18) and (4.6) to (4.12)"),
    "bidirectional": Exercise(
        "04-lstm", "dx", dict.fromkeys(["rightward", "leftward", "x"], "(4.19) to (4.21)")
    ),
    "attention": attention("05-attention", "(5.5) and (5.6)", queries="(5.7)", keys="(5.8)"),
    "dropout": Exercise("06-dropout", "dx", {"x": "(6.3)"}),
    "cross_entropy": Exercise("07-cross_entropy", "dlogits", {"logits": "(7.5) and (7.6)"}),
    "gru": recurrent("12-gru", "(4.18) and (12.6) to (12.11)"),
    "additive_attention": attention(
        "13-additive_attention",
        "(5.5) and (5.6)",
        v="(13.3)",
        queries="(13.4) and (13.5)",
        keys="(13.4), (13.6)",
    ),
    "maxout": Exercise("14-maxout", "dx", {"x": "(14.2) and (14.3)"}),
    "layer_norm": Exercise(
        "19-layer_norm", "dx", {"gain": "(19.5)", "bias": "(19.6)", "x": "(19.7) and (19.8)"}
    ),
}

HEADER = '''\
"""Write the backward pass of {kind}, at the end of this file, and check it with

    scratchnmt gradcheck {file}

The forward pass is the one that scratchnmt trains with. The numbers in its comments are equations
in derivations/{note}.md.

`gemm(a, b)` is `a @ b`, `rows(x)` flattens all axes but the last, and `empty` makes an unfilled
array with the data type of `like`. Plain NumPy will do for your part.
"""

'''

BACKWARD = '''\
{signature}
        """Return {returns}.

        Add any parameter's gradient into its `grad`. The equations for each gradient:

{equations}
        """
        raise NotImplementedError


EXERCISE = "{name}"  # tells `scratchnmt gradcheck` which inputs to try'''


def exercise_text(name: str, file: str) -> str:
    if name not in EXERCISES:
        raise UserError(f"There is no exercise '{name}'. Choose from {', '.join(EXERCISES)}.")
    (note, returns, equations), kind = EXERCISES[name], CHECKS[name][0].kind
    table = "\n".join(f"{tensor}: {numbers}" for tensor, numbers in equations.items())
    backward = BACKWARD.format(
        signature=signature(kind, "backward"),
        returns=returns,
        equations=textwrap.indent(table, " " * 8),
        name=name,
    )
    quoted = shlex.quote(file).replace("\\", "\\\\").replace('"', '\\"')
    return HEADER.format(kind=kind.__name__, file=quoted, note=note) + forward_only(kind, backward)


def write_exercise(name: str, path: Path) -> None:
    """Write the exercise to a file that does not exist yet."""
    text = exercise_text(name, path.name)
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
    """The equations that give one gradient of a layer, or nothing if it has no exercise."""
    if name not in EXERCISES:
        return ""
    note, _, equations = EXERCISES[name]
    numbers = equations.get(tensor) or equations.get(tensor.split(".")[0])
    if numbers is None:  # a parameter that the student added
        return ""
    chapter = f"({int(note[:2])}."
    earlier = numbers.count(chapter) < numbers.count("(")
    return f"See {numbers} in derivations/{note}.md{' and the note it builds on' * earlier}."


@contextmanager
def students_code(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in the file into a message that names its line."""
    try:
        yield
    except GradientError as error:
        raise UserError(f"{path}: {error}") from None
    except UserError:
        raise
    except SyntaxError as error:
        raise UserError(f"{error.filename}, line {error.lineno}: {error.msg}.") from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename == str(path)]
        place = f"{path}, line {own[-1].lineno}, in {own[-1].name}" if own else str(path)
        if own and isinstance(error, NotImplementedError):
            raise UserError(
                f"{place}: not written yet. Replace `raise NotImplementedError` with your code."
            ) from None
        line = f"\n    {own[-1].line}" if own else ""
        raise UserError(f"{place}: {type(error).__name__}: {error}{line}") from None


def check_file(path: Path) -> Iterator[tuple[str, str, Report]]:
    """Run a file and check its layer. Yields the name, the variant and the report of each check.

    The file is an exercise, or else defines `example()`, which returns a layer and its inputs.
    """
    if not path.is_file():
        raise UserError(f"There is no file {path}. `scratchnmt practice NAME` writes one.")
    with students_code(path):
        names: dict[str, Any] = runpy.run_path(str(path))
        exercise = names.get("EXERCISE")
        if exercise in EXERCISES:
            for check in CHECKS[exercise]:
                kind = names.get(check.kind.__name__)
                if kind is None:
                    raise UserError(f"{path} must define the class {check.kind.__name__}.")
                yield exercise, check.variant, check._replace(kind=kind).probe().report()
        elif "example" in names:
            layer, *inputs = names["example"]()
            yield path.name, "", Probe(layer, inputs).report()
        else:
            raise UserError(
                f"{path} does not say what to check. Start from `scratchnmt practice NAME`, "
                "or define `example()` to return a layer and its inputs."
            )
