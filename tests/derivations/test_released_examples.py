"""The examples that the released notes showed still run, whatever the notes say now."""

import re
from pathlib import Path

import pytest

from tests.derivations.test_notes import failures, read

PARTS = re.split(r"(?m)^## (.*)\n", read(Path(__file__).parents[1] / "data/released-examples.txt"))
EXAMPLES = dict(zip(PARTS[1::2], PARTS[2::2]))


@pytest.mark.parametrize("note", EXAMPLES)
def test_a_released_example_prints_what_it_did(note):
    assert ">>> " in EXAMPLES[note]
    assert not (report := "\n".join(failures(EXAMPLES[note], note))), report
