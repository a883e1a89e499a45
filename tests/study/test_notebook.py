"""examples/tour.ipynb runs from top to bottom, as it is, and shows what its text promises."""

import os
import re
from pathlib import Path

import pytest

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

ROOT = Path(__file__).parents[2]


def test_the_notebook(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)

    def shown(code):
        (cell,) = [cell for cell in cells if code in cell.source]
        return cell.outputs

    assert "image/png" in shown("plot(folder)")[-1].data
    assert "cake" in shown("model.translate")[-1].data["text/plain"]
    assert "<iframe" in shown("model.explain")[-1].data["text/html"]
    assert shown("check_gradients")[-1].data["text/plain"].count(" ok") == 3
    assert "cake" in shown("arch=Gated")[-1].data["text/plain"]
    table = "".join(output.text for output in shown("scratchnmt compare"))
    bleu = {
        name: float(re.search(rf"{name} +([\d.]+)", table)[1])
        for name in ("luong", "gated", "plain")
    }
    assert min(bleu["luong"], bleu["gated"]) > max(bleu["plain"], 80)
