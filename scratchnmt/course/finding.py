"""The first place where a student's model departs from ours, and how it is told."""

import textwrap
from dataclasses import dataclass, replace

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.course.comparison import Comparison, agrees, fitted, matches
from scratchnmt.course.mistakes import comparisons
from scratchnmt.course.recording import Run
from scratchnmt.course.reference import Reference

SHOWN = 6  # elements of each value

EQUATIONS = {
    1: ("the encoder's hidden states", "04-lstm"),
    3: ("the decoder's first hidden state", "08-luong"),
    4: ("the decoder's first cell", "08-luong"),
    5: ("a step of the decoder's LSTM", "08-luong"),
    6: ("the attention scores", "05-attention"),
    7: ("the attention weights", "05-attention"),
    8: ("the attention output", "05-attention"),
    9: ("the attention output joined to the hidden state", "08-luong"),
    10: ("the projection of U_t", "08-luong"),
    11: ("the combined output", "06-dropout"),
    12: ("the distribution of the next piece", "07-cross_entropy"),
    13: ("the loss", "07-cross_entropy"),
}
"""What each computes, and its note. The cells of (2) show only in (4), their one use."""


@dataclass(frozen=True)
class Finding:
    equation: int
    quantity: str
    cause: str
    trial: str = ""
    step: int | None = None  # of the decoder, from 1
    place: str = ""  # in the student's file
    yours: str = ""
    ours: str = ""
    is_guess: bool = False  # no known mistake gives their value

    @property
    def note(self) -> str:
        return f"derivations/{EQUATIONS[self.equation][1]}.md"

    def __str__(self) -> str:
        computes, note = EQUATIONS[self.equation]
        circumstances = [self.trial, f"decoder step {self.step}" if self.step else "", self.place]
        rows = {
            "Value": self.quantity,
            "Seen in": "; ".join(filter(None, circumstances)),
            "Yours": self.yours,
            "Ours": self.ours,
            "Likely cause": self.cause,
            "Read": f"{self.note}, which `scratchnmt notes {note[3:]}` opens",
        }
        lines = [
            textwrap.fill(text, 100, initial_indent=f"  {label:14}", subsequent_indent=" " * 16)
            for label, text in rows.items()
            if text
        ]
        return "\n".join([f"The first wrong equation is ({self.equation}), {computes}.\n", *lines])


def excerpts(theirs: Array, ours: Array, wrong: Array) -> tuple[str, str]:
    """A few elements of each, along the last axis, that include the first wrong one."""
    *row, column = np.argwhere(wrong)[0].tolist()
    start = max(0, min(column, ours.shape[-1] - SHOWN))
    stop = min(start + SHOWN, ours.shape[-1])
    index = ", ".join([*map(str, row), f"{start}:{stop}"])
    yours, wanted = (
        f"[{index}] " + "".join(f"{number:10.5f}" for number in x[tuple(row)][start:stop])
        for x in (theirs, ours)
    )
    return yours, wanted


def departure(comparison: Comparison) -> Finding:
    equation, quantity, (seen, place), ours, hint, mistakes, counted = comparison
    if seen is None:
        return Finding(equation, quantity, hint, yours="never computed", is_guess=True)
    if (theirs := fitted(seen, ours)) is None:
        yours, wanted = f"shape {seen.shape}", f"shape {ours.shape}"
    else:
        yours, wanted = excerpts(theirs, ours, ~matches(theirs, ours, counted))
    cause = next((cause for cause, value in mistakes.items() if agrees(seen, value, counted)), "")
    return Finding(
        equation, quantity, cause or hint, place=place, yours=yours, ours=wanted, is_guess=not cause
    )


def first_departure(run: Run, ours: Reference) -> Finding | None:
    """The first wrong value. One that was not seen is blamed only if no right one follows it."""
    suspect = None
    for step, comparison in comparisons(run, ours):
        if agrees(comparison.theirs.value, comparison.ours, comparison.counted):
            suspect = None
            continue
        found = replace(departure(comparison), trial=run.trial.name, step=step)
        if comparison.theirs.value is not None:
            found = found if suspect is None or not found.is_guess else suspect
            return replace(found, cause=f"{found.cause} {stopped(run)}".strip())
        suspect = suspect or found
    return suspect and replace(suspect, cause=stopped(run) or suspect.cause)


def stopped(run: Run) -> str:
    return f"The model stopped at {run.error}" if run.error and run.scores is None else ""
