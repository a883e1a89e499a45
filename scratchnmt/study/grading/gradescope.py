"""The results.json that Gradescope reads from an autograder."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from scratchnmt.errors import UserError


class Result(NamedTuple):
    name: str
    score: float  # from 0 to 1
    output: str


def results_json(path: Path, results: Iterable[Result], points: float) -> str:
    """The file's text with a test for each result. Its other tests stay."""
    try:
        document = json.loads(path.read_bytes()) if path.is_file() else {"tests": []}
        tests = {test["name"]: test for test in document["tests"]}
    except (ValueError, LookupError, TypeError):
        raise UserError(f"{path} holds something other than named tests. Name another.") from None
    for name, score, output in results:
        tests[name] = {
            "name": name,
            "score": round(score * points, 4),
            "max_score": points,
            "output": output,
        }
    document.pop("score", None)  # it would override the sum of the tests
    return json.dumps(document | {"tests": list(tests.values())}, indent=2) + "\n"
