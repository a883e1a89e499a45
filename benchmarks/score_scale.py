"""Measures what dividing by the root does to attention, for derivations/25-scaled_attention.md.

python benchmarks/score_scale.py derivations/figures/score-scale.svg
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from scratchnmt.layers.cross_entropy import softmax

QUERIES, KEYS = 2000, 20
SIZES = [2**power for power in range(11)]
LINES = {"not divided": (0.0, "#b8541a"), r"divided by $\sqrt{n}$": (0.5, "#1f5fae")}


def measure(n: int, power: float) -> tuple[float, float]:
    """The medians of the largest weight, and of the share of a gradient that passes the softmax."""
    rng = np.random.default_rng(n)
    dots = [rng.standard_normal((KEYS, n)) @ rng.standard_normal(n) for _ in range(QUERIES)]
    alpha, dalpha = softmax(np.array(dots) / n**power), rng.standard_normal((QUERIES, KEYS))
    dscores = alpha * (dalpha - (alpha * dalpha).sum(axis=1, keepdims=True))  # (25.7)
    passed = np.linalg.norm(dscores, axis=1) / np.linalg.norm(dalpha, axis=1)
    return np.median(alpha.max(axis=1)), np.median(passed)


if __name__ == "__main__":
    plt.rcParams |= {"svg.hashsalt": "scratchnmt", "axes.spines.top": False}
    figure, (left, right) = plt.subplots(1, 2, figsize=(9.5, 3.2), layout="constrained")
    for label, (power, colour) in LINES.items():
        largest, passed = np.transpose([measure(n, power) for n in SIZES])
        print(label, *(f"\n{n:6}{a:8.3f}{b:10.1e}" for n, a, b in zip(SIZES, largest, passed)))
        left.plot(SIZES, largest, "o-", color=colour, label=label)
        right.semilogy(SIZES, passed, "o-", color=colour)
    left.set(title="The largest weight", ylim=(0, 1.03))
    right.set(title="The share of the gradient that passes the softmax")
    for axes in left, right:
        axes.set_xscale("log", base=2)
        axes.set_xticks(SIZES[::2], map(str, SIZES[::2]))
        axes.set_xlabel("elements in a query, $n$")
        axes.spines["right"].set_visible(False)
    left.legend(frameon=False)
    figure.savefig(sys.argv[1], facecolor="white", metadata={"Date": None})
