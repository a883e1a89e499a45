import shutil
from pathlib import Path

import pytest

from scratchnmt.backend import get_device
from tests.runs import as_flags, command, contents, settings, trained


def test_the_layers_add_up_and_a_model_in_out_is_left_alone(tmp_path):
    folder = shutil.copytree(trained(), tmp_path / "model")
    before = contents(folder)
    result = command("train", "--profile", "--overwrite", *as_flags(settings(out=folder)))
    shares = {
        line[:32].strip(): float(line.split()[-1][:-1])
        for line in result.stdout.splitlines()
        if line.endswith("%")
    }
    assert {"conv", "decoder", "attention", "cross_entropy", "update"} <= shares.keys()
    assert shares.pop("total") == 100 and sum(shares.values()) == pytest.approx(100, abs=1.5)
    assert contents(folder) == before


def test_a_line_that_cannot_be_traced_is_named(tmp_path):
    if get_device("cpu").kernels_in_use != "compiled":
        pytest.skip("There is no compiler.")
    lines = (Path(__file__).parents[2] / "examples/elman.py").read_text("utf-8").splitlines()
    number = next(n for n, line in enumerate(lines, 1) if "def cell(" in line) + 1
    lines.insert(number - 1, "        assert a.max() < 1e9")
    (tmp_path / "mine.py").write_text("\n".join(lines), "utf-8")
    flags = as_flags(settings(arch=f"{tmp_path / 'mine.py'}:Elman", kernels="compiled"))
    last = command("train", "--profile", *flags).stdout.partition("cannot be traced")[2]
    assert f"mine.py, line {number}" in last
