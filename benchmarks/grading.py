"""Grade the synthetic class of the tests twice: alone, and beside busy processes."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.study import classroom
from tests.study.submissions import submission


def grade(files: list[str], limit: float, rivals: int) -> list[tuple[str, float]]:
    spinning = [subprocess.Popen([sys.executable, "-c", "while 1: 0"]) for _ in range(rivals)]
    command = [sys.executable, "-m", "scratchnmt", "gradcheck", "--json", f"--time-limit={limit}"]
    try:
        start = time.perf_counter()
        reply = subprocess.run([*command, *files], capture_output=True, check=False).stdout
        seconds = time.perf_counter() - start
    finally:
        for process in spinning:
            process.kill()
    print(f"Beside {rivals} busy processes: {seconds:.0f} s for {len(files)} files.")
    return [(result["status"], result["score"]) for result in json.loads(reply)["results"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rivals", type=int, default=4, help="busy processes in the second round")
    parser.add_argument("--time-limit", type=float, default=3)
    args = parser.parse_args()
    groups = {
        "honest and right": classroom.HONEST,
        "finite differences": classroom.DIFFERENCES,
        "one slip": [student[:2] for student in classroom.SLIPS],
    }
    students = [(group, student) for group in groups for student in groups[group]]
    with tempfile.TemporaryDirectory() as folder:
        files = [submission(Path(folder, f"{n}.py"), *s) for n, (_, s) in enumerate(students)]
        quiet, busy = (grade(files, args.time_limit, rivals) for rivals in (0, args.rivals))
    for group in groups:
        scores = [score for (name, _), (_, score) in zip(students, quiet) if name == group]
        print(f"{group:20}{len(scores):3} students, {min(scores):.0%} to {max(scores):.0%}")
    print(f"{sum(a == b for a, b in zip(quiet, busy))} of {len(files)} grades are the same.")


if __name__ == "__main__":
    main()
