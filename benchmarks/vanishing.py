"""Measure how far back a gradient reaches in recurrent cells, and what they can then learn.

The task is synthetic: read random symbols, then name the first. The tables and the figure are
those of derivations/17-vanishing-gradients.md.
"""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from scratchnmt.backend import Array
from scratchnmt.layers import GRU, LSTM, CrossEntropy, Layer, Linear, Weights
from scratchnmt.layers.recurrent import Recurrent, State
from scratchnmt.training.optimizers import Adam

SYMBOLS, HIDDEN, BATCH = 8, 32, 32
TEST_BATCH = 256
DISTANCES = 5, 10, 20, 40
STEPS, RATE, CLIP_NORM = 300, 0.01, 1.0
SEEDS = range(3)


class Simple(Recurrent):
    """The recurrent layer without gates."""

    GATES, STATES = 1, 1

    def cell(self, a: Array, previous: State) -> tuple[State, Array]:
        h = np.tanh(a)  # (17.1)
        return (h,), h

    def cell_backward(self, dstate: State, h: Array) -> tuple[Array, State]:
        return dstate[0] * (1 - h**2), (0,)  # (17.2), whose product with W_hh is the loop's


class Cell(NamedTuple):
    kind: type[Recurrent]
    colour: str
    line: str
    scale: float = 1.0  # of W_hh, relative to the library's initial weights
    keep_bias: float = 0.0  # of the second gate: the GRU's update gate, the LSTM's forget gate


CELLS = {
    "no gates": Cell(Simple, "#555555", "--"),
    "no gates, weights × 4": Cell(Simple, "#555555", "-", scale=4),
    "GRU, bias 0": Cell(GRU, "#0072b2", "--"),
    "GRU, bias 3": Cell(GRU, "#0072b2", "-", keep_bias=3),
    "LSTM, bias 1": Cell(LSTM, "#d55e00", "--", keep_bias=1),
    "LSTM, bias 3": Cell(LSTM, "#d55e00", "-", keep_bias=3),
}


class Recall(Layer):
    """A recurrent layer, and a linear layer that scores each symbol from its last state."""

    def __init__(self, cell: Cell) -> None:
        self.rnn = cell.kind(SYMBOLS, HIDDEN)
        self.rnn.weight_hh.std *= cell.scale
        second_gate = np.arange(self.rnn.GATES).repeat(HIDDEN) == 1
        self.rnn.bias_ih.mean = cell.keep_bias * second_gate
        self.output = Linear(HIDDEN, 1 + SYMBOLS)  # id 0 is padding, which the loss ignores

    def forward(self, x: Array) -> tuple[Array, Any]:
        (states, final), rnn_cache = self.rnn.forward(x, np.full(x.shape[1], len(x)))
        return self.output.forward(states[-1])[0], (states, final, rnn_cache)

    def backward(self, dlogits: Array, cache: Any) -> Array:
        states, final, rnn_cache = cache
        dstates = np.zeros_like(states)
        dstates[-1] = self.output.backward(dlogits, states[-1])
        return self.rnn.backward((dstates, np.zeros_like(final)), rnn_cache)[0]


def examples(rng: np.random.Generator, distance: int, count: int) -> tuple[Array, Array]:
    """One-hot symbols (distance + 1, count, SYMBOLS), and the id of each sequence's first."""
    symbols = rng.integers(SYMBOLS, size=(distance + 1, count), dtype=np.int32)
    return np.eye(SYMBOLS)[symbols], symbols[0] + 1


def backpropagate(model: Recall, x: Array, first: Array) -> Array:
    """Add the mean loss's gradient into the parameters', and return that of x."""
    loss = CrossEntropy()
    logits, cache = model.forward(x)
    losses, loss_cache = loss.forward(logits, first)
    return model.backward(loss.backward(np.full_like(losses, 1 / len(first)), loss_cache), cache)


def reach(cell: Cell, seed: int) -> Array:
    """Before training, the size of the gradient of the input k steps back, over that at k = 0."""
    model = Recall(cell)
    Weights(model, np.float64).initialise(seed)
    dx = backpropagate(model, *examples(np.random.default_rng(seed), max(DISTANCES), TEST_BATCH))
    sizes = np.linalg.norm(dx[::-1], axis=(1, 2))
    return sizes / sizes[0]


def accuracy(cell: Cell, distance: int, seed: int) -> float:
    """After training, the percentage of new sequences whose first symbol is named rightly."""
    model, rng = Recall(cell), np.random.default_rng(seed)
    weights = Weights(model, np.float64)
    weights.initialise(seed)
    adam = Adam(weights, CLIP_NORM)
    for step in range(1, STEPS + 1):
        backpropagate(model, *examples(rng, distance, BATCH))
        adam.update(adam.settings(step, RATE))
    x, first = examples(rng, distance, TEST_BATCH)
    return 100 * float(np.mean(model.forward(x)[0].argmax(axis=1) == first))


def draw(reaches: dict[str, Array], accuracies: dict[str, Array], path: Path) -> None:
    figure = Figure(figsize=(9, 4), layout="constrained")
    before, after = figure.subplots(1, 2)
    for name, cell in CELLS.items():
        style: dict[str, Any] = {"color": cell.colour, "linestyle": cell.line}
        before.semilogy(reaches[name], label=name, **style)
        after.plot(DISTANCES, accuracies[name].mean(axis=1), marker="o", **style)
    before.set(title="Before training", xlabel="steps back", ylabel="relative size of the gradient")
    after.set(title=f"After {STEPS} updates", xlabel="steps back", ylabel="symbols recalled (%)")
    after.set(xticks=DISTANCES, ylim=(0, 104))
    after.axhline(100 / SYMBOLS, color="black", linewidth=0.6, linestyle=":")
    after.annotate("chance", (min(DISTANCES), 100 / SYMBOLS - 6))
    for axes in before, after:
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=130)


def table(title: str, rows: dict[str, list[str]]) -> None:
    print(f"| {title} | {' | '.join(map(str, DISTANCES))} |\n{'|---' * (1 + len(DISTANCES))}|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", type=Path, help="where to write the figure, as PNG or SVG")
    path = parser.parse_args().figure
    reaches, accuracies = {}, {}
    for name, cell in CELLS.items():
        reaches[name] = np.median([reach(cell, seed) for seed in SEEDS], axis=0)
        accuracies[name] = np.array([[accuracy(cell, k, s) for s in SEEDS] for k in DISTANCES])
    sizes = {name: [f"{row[k]:.2g}" for k in DISTANCES] for name, row in reaches.items()}
    table("Gradient, by steps back", sizes)
    recalled = {
        name: [", ".join(f"{run:.0f}" for run in runs) for runs in row]
        for name, row in accuracies.items()
    }
    table("Recalled (%), by steps back", recalled)
    draw(reaches, accuracies, path)


if __name__ == "__main__":
    main()
