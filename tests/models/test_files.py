import sys
from types import SimpleNamespace

import pytest

from scratchnmt.errors import UserError
from scratchnmt.models import architecture

MODEL = """
from helper import SIZE
from scratchnmt.models import Luong
class Own(Luong):
    size = SIZE
"""


def test_a_file_imports_its_own_neighbour_and_not_a_namesake(tmp_path, monkeypatch):
    (tmp_path / "own.py").write_text(MODEL)
    (tmp_path / "helper.py").write_text("SIZE = 7")
    monkeypatch.setitem(sys.modules, "helper", SimpleNamespace(SIZE=1))
    assert architecture(f"{tmp_path / 'own.py'}:Own").size == 7
    assert sys.modules["helper"].SIZE == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = (", "line 1"),
        ("\n1 / 0", "line 2: Zero"),
        ("", "no class"),
        ("Own = 1", "not a model"),
    ],
)
def test_a_file_that_gives_no_model_says_why(tmp_path, text, message):
    (tmp_path / "own.py").write_text(text)
    with pytest.raises(UserError, match=message):
        architecture(f"{tmp_path / 'own.py'}:Own")
