"""Figures of training runs and of comparisons. Matplotlib is imported only to draw."""

import io
import json
import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scratchnmt.errors import UserError
from scratchnmt.storage.files import MALFORMED, damaged, write_bytes
from scratchnmt.storage.layout import METRICS

if TYPE_CHECKING:
    from scratchnmt.evaluation.compare import Comparison

log = logging.getLogger("scratchnmt")

PANELS = {
    "loss": "Training loss for each target piece",
    "dev_perplexity": "Dev perplexity",
    "dev_bleu": "Dev BLEU",
    "dev_chrf": "Dev chrF",
    "lr": "Learning rate",
    "gradient_norm": "Gradient norm, before clipping",
    "tokens_per_second": "Target pieces a second",
}
"""The keys of metrics.jsonl that are drawn, and their titles."""

Curves = dict[str, list[tuple[float, float]]]  # for each key, its steps and values

COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"
"""From Okabe and Ito's palette, which readers who are colour-blind can tell apart."""
DASHES = "-", "--", ":", "-."
FONTS = "DejaVu Sans", "Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei"
STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a dollar sign in a folder's name is only that
    "svg.fonttype": "none",
    "svg.hashsalt": "scratchnmt",  # the same data gives the same file
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "grid.color": "0.92",
    "legend.frameon": False,
    "lines.markersize": 4,
}


@dataclass
class Picture:
    """A drawn figure, which a notebook shows as the value of a cell."""

    path: Path | None = None
    data: bytes = field(default=b"", repr=False)

    @property
    def kind(self) -> str:
        return self.path.suffix[1:].lower() if self.path else "png"

    def _repr_png_(self) -> bytes | None:
        return self.data if self.kind == "png" else None

    def _repr_svg_(self) -> str | None:
        return self.data.decode() if self.kind == "svg" else None


def figure_path(name: str | os.PathLike[str]) -> Path:
    """Check where a figure is to go, before any work is spent on it."""
    path = Path(name).expanduser()
    if path.suffix.lower() not in (".png", ".svg"):
        raise UserError(f"Cannot draw into {path}. End its name in .png or .svg.")
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent} for the figure. Create it first.")
    return path


@contextmanager
def drawing(into: Path | Picture, width: float, height: float) -> Iterator[Any]:
    """Yields an empty Matplotlib figure of that many inches, and then saves it."""
    from matplotlib import font_manager, style
    from matplotlib.figure import Figure

    picture = into if isinstance(into, Picture) else Picture(into)
    installed, kind = font_manager.get_font_names(), picture.kind
    fonts = [*(name for name in FONTS if name in installed), "sans-serif"]
    with style.context(["default", STYLE | {"font.family": fonts}]):
        figure, image = Figure((width, height), layout="constrained"), io.BytesIO()
        yield figure
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            metadata = {"Date": None} if kind == "svg" else {}
            figure.savefig(image, format=kind, dpi=150, bbox_inches="tight", metadata=metadata)
    picture.data = image.getvalue()
    if picture.path:
        write_bytes(picture.path, picture.data)
    if kind == "png" and any("missing from font" in str(item.message) for item in caught):
        log.warning("No font here has every character of these names. An .svg keeps them as text.")


def pen(index: int) -> dict[str, Any]:
    """How the lines of the model at this place in a list are drawn."""
    lap, colour = divmod(index, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": DASHES[lap % len(DASHES)]}


def add_legend(figure: Any, names: Sequence[str]) -> None:
    from matplotlib.lines import Line2D

    lines = [Line2D([], [], **pen(index)) for index in range(len(names))]
    labels = ["".join(c if c.isprintable() else " " for c in name) for name in names]
    fit = int(10 * figure.get_figwidth()) // (max(map(len, labels)) + 8)  # 10 letters an inch
    figure.legend(lines, labels, loc="outside lower center", ncols=max(1, fit))


def read_curves(folder: Path) -> Curves:
    """What a run has logged so far. It may be in the middle of writing its last line."""
    path, curves = folder / METRICS, Curves()
    if folder.is_file():
        raise UserError(f"{folder} is a file, and a packed model has no curves. Name its folder.")
    if not path.is_file():
        raise UserError(f"There is no {path}. Name a folder that `scratchnmt train` wrote.")
    lines = path.read_bytes().split(b"\n")
    for number, line in enumerate(lines, 1):
        try:
            row = json.loads(line.strip() or b"{}")
            points = {key: (float(row["step"]), float(row[key])) for key in row.keys() & PANELS}
        except MALFORMED as error:
            if number == len(lines):
                break
            raise damaged(path, f"line {number} is not a row of numbers with a step") from error
        for key, point in points.items():
            curves.setdefault(key, []).append(point)
    if not curves:
        raise UserError(f"{path} has nothing to draw yet. Wait for the run's first log line.")
    return curves


def plot(*models: str | os.PathLike[str], output: str | os.PathLike[str] | None = None) -> Picture:
    """Draw the training curves of these model folders, a panel for each quantity that they log.

    A notebook shows the result. `output` names a .png or .svg file in which to save it as well.
    """
    from matplotlib import ticker

    if not models or not all(isinstance(model, str | os.PathLike) for model in models):
        raise UserError('plot() takes one model folder or several, as in plot("a", "b").')
    picture = Picture(figure_path(output) if output is not None else None)
    runs = [(os.fspath(model), read_curves(Path(model).expanduser())) for model in models]
    keys = [key for key in PANELS if any(key in curves for _, curves in runs)]
    rows = -(-len(keys) // 4)
    columns = -(-len(keys) // rows)
    with drawing(picture, 4 * columns, 3 * rows + 0.4) as figure:
        for place, key in enumerate(keys, 1):
            axes = figure.add_subplot(rows, columns, place, sharex=next(iter(figure.axes), None))
            axes.set(title=PANELS[key], xlabel="step")
            axes.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
            for index, (_, curves) in enumerate(runs):
                if points := curves.get(key):
                    marker = "o" if len(points) <= 20 else ""
                    axes.plot(*zip(*points), marker=marker, linewidth=1.3, **pen(index))
            lowest, highest = axes.dataLim.intervaly.tolist()
            if key != "dev_perplexity":
                axes.set_ylim(bottom=0)
            elif highest > 10 * lowest > 0:
                axes.set_ylim(lowest / 1.3, min(highest * 1.3, lowest * 1e6))  # a run may diverge
                axes.set_yscale("log")
                axes.yaxis.set_major_formatter("{x:g}")  # the usual labels are mathtext
                axes.yaxis.set_minor_formatter(ticker.NullFormatter())
        add_legend(figure, [name for name, _ in runs])
    return picture


def plot_comparison(comparison: "Comparison", path: Path) -> None:
    """BLEU and chrF against the mean source length of each band, with their intervals."""
    lengths = [band.mean for band in comparison.bands]
    with drawing(path, 10, 4.2) as figure:
        for axes, (title, results) in zip(figure.subplots(1, 2), comparison.results.items()):
            for index, result in enumerate(results):
                value, low, high = zip(*((s.value, s.low, s.high) for s in result.by_length))
                axes.plot(lengths, value, marker="o", **pen(index))
                axes.fill_between(lengths, low, high, color=pen(index)["color"], alpha=0.15, lw=0)
            axes.set_title(f"{title}, with 95% intervals")
            axes.set(xlabel=f"source length in {comparison.unit}", ylim=(0, None))
        add_legend(figure, comparison.names)
