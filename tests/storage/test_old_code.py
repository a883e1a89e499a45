"""Models of users' own that version 0.2 stored, whose cells wrote into arrays they were given.

tests/data/own-models-v2.zip holds three runs that were stopped at step 4. Never train them again.
`elman` has that version's examples/elman.py, `leaky` wraps the LSTM's `cell`, and `inside` calls a
function that is gone. Each expected.json has the scores that version gave, and its log to step 8.
"""

import json
import shutil
from pathlib import Path

import pytest

import scratchnmt
from tests.runs import corpus, refusal, rows

ROOT = Path(__file__).parents[2]
SOURCES, TARGETS = ["eins zwei drei", "fünf null"], ["one two three", "five zero"]
UPGRADED = """
from scratchnmt import layers, models

class SteepLSTM(layers.LSTM):
    def cell(self, a, previous):
        return super().cell(2 * a, previous)

    def cell_backward(self, dstate, cache):
        da, dprevious = super().cell_backward(dstate, cache)
        return 2 * da, dprevious

class Steep(models.Luong):
    def choose_cell(self):
        return SteepLSTM
"""


@pytest.fixture
def runs(tmp_path):
    shutil.unpack_archive(ROOT / "tests/data/own-models-v2.zip", tmp_path)
    return tmp_path


def assert_goes_on_as_it_did(folder):
    expected = json.loads((folder / "expected.json").read_bytes())
    given = {"trust_code": True, "device": "cpu", "kernels": "numpy"}
    scores = scratchnmt.load(folder, **given).score(SOURCES, TARGETS)
    assert scores == pytest.approx(expected["scores"], abs=1e-4)
    scratchnmt.train(out=folder, resume=True, data=corpus(), max_steps=8, **given)
    found = [row.get("loss", row.get("dev_perplexity")) for row in rows(folder)]
    assert found == pytest.approx(expected["resumed"], rel=1e-4)
    assert scratchnmt.load(folder, **given).translate(SOURCES[:1])[0]


@pytest.mark.parametrize("name", ["elman", "leaky"])
def test_an_old_cell_scores_and_resumes_as_it_did(runs, name):
    assert_goes_on_as_it_did(runs / name)


def test_code_that_reached_inside_is_sent_to_the_changelog_and_loads_once_upgraded(runs):
    message = refusal("translate", runs / "inside", "--trust-code", "-t", "eins")
    file = runs / "inside/architecture/inside.py"
    assert file.name in message and "CHANGELOG.md" in message
    changelog = (ROOT / "CHANGELOG.md").read_text("utf-8")
    assert f"### {message.split(chr(34))[-2]}\n" in changelog
    assert f"`{file.parent.name}/`" in changelog
    file.write_text(UPGRADED)
    assert_goes_on_as_it_did(runs / "inside")
