"""Draws the diagrams of the notes: python benchmarks/diagrams.py derivations/figures

A diagram is described once, in diagrams.toml, and drawn twice: for the forward pass and, with every
arrow turned round, for the backward pass. Needs Python 3.11.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import tomllib
from matplotlib.patches import FancyBboxPatch

INK, QUIET, BLUE, ORANGE = "#1d2433", "#5d6677", "#1f5fae", "#b8541a"
INCHES = 9.5  # the width of a figure
SIDES = {  # where a label stands beside its wire
    "above": ((0, 4), "center", "bottom"),
    "below": ((0, -5), "center", "top"),
    "left": ((-5, 0), "right", "center"),
    "right": ((5, 0), "left", "center"),
}


class Wire(NamedTuple):
    points: list
    forward: str = ""
    backward: str = ""
    at: tuple = (0, 0, "above")
    gradient: str = "thin"


def trimmed(end, neighbour, boxes):
    """The end of a wire, moved along it to the edge of the box that it lies in."""
    end, direction = np.array(end, float), np.sign(np.subtract(neighbour, end))
    for x, y, _, *size in boxes:
        half = np.array(size) / 2
        if (abs(end - (x, y)) < half).all():
            return np.where(direction, (x, y) + direction * half, end)
    return end


def draw_wire(axes, wire, boxes, backward):
    points, idle = wire.points, backward and wire.gradient == "none"
    path = [trimmed(points[0], points[1], boxes), *points[1:-1]]
    path = np.array([*path, trimmed(points[-1], points[-2], boxes)])
    colour = "#c3c7cf" if idle else ORANGE if backward else BLUE
    width = 3.2 if backward and wire.gradient == "thick" else 1.3
    path = path[::-1] if backward and not idle else path
    axes.plot(*path[:-1].T, color=colour, linewidth=width, solid_capstyle="butt")
    arrow = {"arrowstyle": "-|>", "color": colour, "linewidth": width, "shrinkA": 0, "shrinkB": 1}
    axes.annotate("", path[-1], path[-2], arrowprops=arrow | {"joinstyle": "miter"})
    offset, across, up = SIDES[wire.at[2]]
    label = wire.backward if backward else wire.forward
    style = {"ha": across, "va": up, "color": QUIET if idle else colour, "fontsize": 11}
    axes.annotate(label, wire.at[:2], offset, textcoords="offset points", **style)


def draw(path, size, forks, boxes, wires):
    width, height = size
    figure, panels = plt.subplots(2, figsize=(INCHES, 2 * INCHES * height / width))
    figure.subplots_adjust(0, 0, 1, 1, hspace=0)
    for backward, axes in enumerate(panels):
        axes.set(xlim=(0, width), ylim=(0, height))
        axes.set_axis_off()
        colour, title = (ORANGE, "Backward") if backward else (BLUE, "Forward")
        axes.text(0.25, height - 0.2, title, color=colour, va="top", size=13, weight="bold")
        for x, y, text, w, h in boxes:
            shape = f"round,pad=0,rounding_size={w / 2 if w == h else 0.12}"
            corner, look = (x - w / 2, y - h / 2), {"fc": "#f1efe9", "ec": QUIET}
            axes.add_patch(FancyBboxPatch(corner, w, h, boxstyle=shape, **look))
            axes.text(x, y, text, color=INK, ha="center", va="center", size=10.5)
        sums = [(x, y, "", width / 70, width / 70) for x, y in forks if backward]
        for wire in wires:
            draw_wire(axes, Wire(**wire), boxes + sums, backward)
        for x, y in forks:
            axes.plot(x, y, "o", color=colour, markersize=11 if backward else 5, zorder=4)
            axes.plot(x, y, "+", color="white", markersize=7 * backward, zorder=5)
    panels[1].axhline(height, color="#e3e0d8")
    figure.savefig(path, facecolor="white", metadata={"Date": None})  # opaque, for dark pages too


if __name__ == "__main__":
    plt.rcParams |= {"svg.hashsalt": "scratchnmt", "mathtext.fontset": "dejavuserif"}
    diagrams = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    for name, diagram in diagrams.items():
        draw(Path(sys.argv[1]) / f"{name}.svg", **diagram)
