"""`--optimizer FILE.py:Class`."""

import shutil
from pathlib import Path

import pytest

import scratchnmt
from benchmarks.limits import outcome
from scratchnmt import UserError
from tests.runs import command, refusal, rows, train

RADAM = Path(__file__).parents[2] / "examples/radam.py"
RECIPE = {"schedule": "plateau", "log_every": 3, "kernels": "numpy"}


def test_it_trains_and_resumes_exactly_but_runs_its_copy_only_when_trusted(tmp_path):
    file = Path(shutil.copy(RADAM, tmp_path))
    recipe = RECIPE | {"optimizer": f"{file}:RAdam"}
    calm = train(tmp_path / "calm", **recipe, max_steps=12)
    losses = [row["loss"] for row in rows(calm) if "loss" in row]
    assert losses[-1] < losses[0]
    assert outcome(calm) != outcome(train(tmp_path / "adam", **RECIPE, max_steps=12))

    named = train(tmp_path / "named", **recipe, max_steps=6)
    trusted = shutil.copytree(named, tmp_path / "trusted")
    assert outcome(train(named, resume=True, **recipe, max_steps=12)) == outcome(calm)

    file.write_text(file.read_text().replace("0.98", "0.9"))
    with pytest.raises(UserError, match="optimiser has changed"):
        train(trusted, resume=True, **recipe, max_steps=12)
    file.unlink()
    resume = "train", "--resume", "--out", trusted, "--max-steps", 12, "--kernels", "numpy"
    assert "--trust-code" in refusal(*resume)
    assert command(*resume, "--trust-code").exit_code == 0
    assert outcome(trusted) == outcome(calm)
    assert scratchnmt.load(trusted).translate(["eins"])[0]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("adan", "adam"),
        ("absent.py:RAdam", "no file"),
        (f"{RADAM.with_name('elman.py')}:Elman", "not an optimiser"),
    ],
)
def test_a_name_that_is_no_optimiser_is_refused(tmp_path, name, cause):
    with pytest.raises(UserError, match=cause):
        train(tmp_path / "model", optimizer=name)
    assert not (tmp_path / "model").exists()
