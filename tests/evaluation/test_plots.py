import errno
import json
import os
import subprocess
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from matplotlib.image import imread

from scratchnmt import train
from scratchnmt.commands import main
from scratchnmt.evaluation import plots
from scratchnmt.evaluation.plots import PANELS, read_curves

ROWS = [
    {"step": 10, "loss": 5.0, "lr": 0.01, "gradient_norm": 2.0},
    {"step": 10, "dev_perplexity": 900.0},
    {"step": 20, "loss": 3.0, "lr": 0.005, "gradient_norm": 1.5},
    {"step": 20, "dev_perplexity": 20.0},
]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_run(name, rows=ROWS, tail=""):
    Path(name).mkdir()
    Path(name, "metrics.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows) + tail)
    return name


def plot(*arguments):
    return CliRunner().invoke(main, ["plot", *arguments], catch_exceptions=False)


def texts(path):
    return {text.strip() for text in ET.parse(path).getroot().itertext()}


def test_a_real_run_fills_every_panel():
    Path("a.de").write_text("ein hund\neine katze\n")
    Path("a.en").write_text("a dog\na cat\n")
    files = "a.de", "a.en"
    sizes = {"embed_size": 4, "hidden_size": 4, "tokenizer": "word", "select_by": "bleu"}
    train(train=files, dev=files, out="run", max_steps=2, device="cpu", **sizes)
    assert plot("run", "-o", "curves.svg").exit_code == 0
    assert {*PANELS.values(), "run"} <= texts("curves.svg")


def test_each_run_is_drawn_in_its_own_colour_in_the_panels_that_it_has(monkeypatch):
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda f, *a, **k: (figures.append(f), save(f, *a, **k)))
    plot(write_run("a"), write_run("b", [{"step": 5, "loss": 4, "dev_bleu": 7}]), "-o", "c.PNG")

    (figure,) = figures
    (legend,) = figure.legends
    names = {line.get_color(): t.get_text() for line, t in zip(legend.get_lines(), legend.texts)}
    drawn = {
        axes.get_title("left"): {names[x.get_color()]: x.get_xydata().tolist() for x in axes.lines}
        for axes in figure.axes
    }
    assert drawn == {
        PANELS["loss"]: {"a": [[10, 5], [20, 3]], "b": [[5, 4]]},
        PANELS["dev_perplexity"]: {"a": [[10, 900], [20, 20]]},
        PANELS["dev_bleu"]: {"b": [[5, 7]]},
        PANELS["lr"]: {"a": [[10, 0.01], [20, 0.005]]},
        PANELS["gradient_norm"]: {"a": [[10, 2], [20, 1.5]]},
    }
    assert imread("c.PNG").std() > 0


def test_a_notebook_shows_the_picture():
    assert plots.plot(write_run("a"))._repr_png_().startswith(b"\x89PNG")
    assert plots.plot("a", output="a.svg")._repr_svg_() == Path("a.svg").read_bytes().decode()


def test_a_failed_write_leaves_the_old_figure(monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("c.svg").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    assert "No space" in plot(write_run("a"), "-o", "c.svg").stderr
    assert Path("c.svg").read_text() == "old" and sorted(os.listdir()) == ["a", "c.svg"]


@pytest.mark.skipif(os.name == "nt", reason="Windows forbids these characters in a name")
def test_folder_names_stay_text():
    names = ["$\\nonsense{$", "_hidden", "<b>&amp;", "模型"]
    result = plot(*map(write_run, [*names, "bell\ahere"]), "-o", "c.svg")
    assert "Warning" not in result.stderr
    assert {*names, "bell here", "100"} <= texts("c.svg")


def test_a_png_warns_once_of_characters_that_no_font_has():
    result = plot(write_run("𓀀𓀁", ROWS[1:2]), "-o", "c.png")
    assert (result.exit_code, result.stderr.count("Warning: No font")) == (0, 1)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_run_that_diverged_is_drawn():
    values = [50, 1e304, float("inf"), float("nan")]
    rows = [{"step": step, "dev_perplexity": value} for step, value in enumerate(values)]
    assert plot(write_run("a", rows), "-o", "c.svg").exit_code == 0
    assert PANELS["dev_perplexity"] in texts("c.svg")


def test_a_half_written_last_line_is_left_out():
    whole, running = write_run("a"), write_run("b", tail='{"step": 30, "loss": 2.')
    assert read_curves(Path(running)) == read_curves(Path(whole))


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        (ROWS, "b -o c.png", "metrics.jsonl. Name a folder"),
        (ROWS, "a -o c.txt", ".png or .svg"),
        (ROWS, "a -o absent/c.png", "no folder absent"),
        ([], "a -o c.png", "nothing to draw yet"),
        ([ROWS[0], {"loss": 1}], "a -o c.png", "line 2"),
        ([{"step": 1, "loss": "high"}], "a -o c.png", "line 1"),
        ([[1, 2]], "a -o c.png", "line 1"),
    ],
)
def test_a_mistake_gets_one_line_and_no_file(rows, arguments, message):
    write_run("a", rows)
    result = plot(*arguments.split())
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1)
    assert message in result.stderr
    assert list(Path().iterdir()) == [Path("a")]


def test_matplotlib_is_imported_only_to_draw():
    code = "import sys, scratchnmt.evaluation.plots; sys.exit('matplotlib' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0
    )
