"""What `check-course` says of one folder, as text, as JSON and as a score."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from scratchnmt.course import recording
from scratchnmt.course.check import Diagnosis, diagnose
from scratchnmt.errors import UserError

EQUATIONS = 13


class Outcome(NamedTuple):
    folder: Path
    diagnosis: Diagnosis
    error: str = ""  # why the model could not be run

    @property
    def ok(self) -> bool:
        return not (self.error or self.diagnosis.finding)

    @property
    def score(self) -> float:
        """The share of the equations that come before the first wrong one."""
        finding = self.diagnosis.finding
        return (finding.equation - 1) / EQUATIONS if finding else float(self.ok)

    @property
    def summary(self) -> str:
        if finding := self.diagnosis.finding:
            return f"wrong at ({finding.equation}), in {finding.quantity}"
        return "cannot be run" if self.error else "right"

    def __str__(self) -> str:
        finding, passed, variants = self.diagnosis
        lines = [f"Passed: {', '.join(passed)}."] * bool(passed)
        lines += [f"Accepted: {variant}." for variant in variants]
        verdict = finding or "Your model agrees with ours in equations (1) to (13)."
        return self.error or "\n".join([f"{verdict}\n", *lines])

    def as_json(self) -> dict[str, Any]:
        finding, passed, variants = self.diagnosis
        return {
            "name": str(self.folder),
            "ok": self.ok,
            "score": self.score,
            "error": self.error or None,
            "first_wrong_equation": finding and finding.equation,
            "finding": finding and asdict(finding) | {"note": finding.note},
            "passed": passed,
            "variants": variants,
        }


def check_folder(folder: Path, python: str | None, seconds: float) -> Outcome:
    """Whatever a student's folder holds, it costs only that student's result."""
    folder = folder.expanduser()
    folder = folder.parent if folder.name == "nmt_model.py" else folder
    try:
        reply = recording.run_probe(folder, python, seconds)
    except recording.WrongPython:
        raise
    except UserError as error:
        return Outcome(folder, Diagnosis(None, [], []), str(error))
    try:
        return Outcome(folder, diagnose(recording.parse(reply)))
    except (ValueError, IndexError, TypeError) as error:
        cause = f"The model in {folder} gives tensors that cannot be compared with ours: {error}"
        return Outcome(folder, Diagnosis(None, [], []), cause)
