"""A mark for each equation of a backward pass in which one slip spoils every gradient.

As on paper, an equation is judged by what it makes of the student's own earlier results. Those are
not in sight, but on one step of one sentence they can be recovered: each result is a linear
function of the gradient before it, so two results that imply the same gradient reveal it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.checking.checks import CHECKS
from scratchnmt.study.exercises import additive_attention, attention, gru, lstm, scaled_attention
from scratchnmt.study.grading.bench import Bench

INPUTS, HIDDEN, SOURCE = 5, 4, 3

Judged = dict[str, bool]  # by the equation's name
Reader = tuple[Array, Callable[[Array], Array]]  # their result, and its equation


def same(theirs: Array, ours: Array) -> bool:
    """Zeros never agree, or a pass that computes nothing would be consistent with itself."""
    size = np.linalg.norm(ours)
    return bool(size > 1e-12 and np.linalg.norm(theirs.ravel() - ours.ravel()) <= 1e-6 * size)


def implied(theirs: Array, equation: Callable[[Array], Array], like: Array) -> Array:
    """The gradient from which an equation would give their result."""
    offset = equation(np.zeros_like(like)).ravel()
    units = np.eye(like.size).reshape(-1, *like.shape)
    matrix = np.stack([equation(unit).ravel() - offset for unit in units], axis=1)
    return (np.linalg.pinv(matrix) @ (theirs.ravel() - offset)).reshape(like.shape)


def recovered(ours: Array, readers: dict[str, Reader]) -> tuple[Array, Judged]:
    """Their value of a gradient, or nan if nothing shows it, and which readers use it rightly."""

    def judged(value: Array) -> Judged:
        return {name: same(theirs, equation(value)) for name, (theirs, equation) in readers.items()}

    others = (implied(*reader, like=ours) for reader in readers.values())
    candidates = [ours] * any(judged(ours).values())
    candidates += [value for value in others if sum(judged(value).values()) > 1]
    best = max(candidates, key=lambda value: sum(judged(value).values()), default=ours * np.nan)
    return best, judged(best)


def recurrent_marks(name: str, plain: Any, step_marks: Callable[..., Judged], kind: Any) -> Judged:
    """A slip may block one way into the step, so the gradient is offered by each way in turn."""
    bench, states = Bench(plain, INPUTS, HIDDEN), 2 if name == "lstm" else 1
    x, initial = bench.draw(1, 1, INPUTS), bench.draw(states, 1, HIDDEN)
    inputs = {"x": x, "lengths": np.array([1], np.int32), "initial": initial}
    dstate, tried = bench.draw(states, 1, HIDDEN), []
    for by_output, by_final in (1, [0, 0]), (0, [1, 0]), (1, [0, 1]):
        doutput, dfinal = by_output * dstate[:1], np.reshape(by_final[:states], (-1, 1, 1)) * dstate
        found = bench.gradients(kind, (doutput, dfinal), **inputs)
        arriving = dstate[0, 0], *dfinal[1:, 0]
        tried.append(step_marks(bench, bench.cache(*inputs.values()), found, *arriving))
    step = max(tried, key=lambda judged: sum(judged.values()))
    return step | loop_marks(bench, kind, CHECKS[name][0].kind, states, step)


def lstm_step(bench: Bench, cache: Any, found: dict[str, Array], dh: Array, dc: Array) -> Judged:
    (i, f, g, o), (c_prev, c) = (gate[0] for gate in cache.gates[0]), cache.c[:, 0]
    our_do, our_dc = dh * np.tanh(c) * o * (1 - o), dc + dh * o * (1 - np.tanh(c) ** 2)
    to_i, to_f, to_g = g * i * (1 - i), c_prev * f * (1 - f), i * (1 - g**2)
    biases = np.stack([found["bias_ih"], found["bias_hh"]])
    da, of_da = recovered(
        np.hstack([our_dc * to_i, our_dc * to_f, our_dc * to_g, our_do]),
        {
            "previous h (4.12)": (found["initial"][0], lambda d: d @ bench.weights["weight_hh"]),
            "x (4.13)": (found["x"], lambda d: d @ bench.weights["weight_ih"]),
            "weight_ih (4.14)": (found["weight_ih"], lambda d: np.outer(d, cache.x)),
            "weight_hh (4.15)": (found["weight_hh"], lambda d: np.outer(d, cache.h[0])),
            "biases (4.16)": (biases, lambda d: np.stack([d, d])),
        },
    )
    di, df, dg, do = np.split(da, 4)
    dc, of_dc = recovered(
        our_dc,
        {
            "input gate (4.8)": (di, lambda d: d * to_i),
            "forget gate (4.9)": (df, lambda d: d * to_f),
            "candidate (4.10)": (dg, lambda d: d * to_g),
            "previous c (4.11)": (found["initial"][1], lambda d: d * f),
        },
    )
    return {"output gate (4.6)": same(do, our_do), "cell (4.7)": same(dc, our_dc)} | of_dc | of_da


def gru_step(bench: Bench, cache: Any, found: dict[str, Array], dh: Array) -> Judged:
    (r, z, n, q_n), h_prev = (gate[0] for gate in cache.gates[0]), cache.h[0, 0]
    our_dn, our_dz = dh * (1 - z) * (1 - n**2), dh * (h_prev - n) * z * (1 - z)
    ours = np.hstack([our_dn * q_n * r * (1 - r), our_dz, our_dn])
    to_q = np.hstack([np.ones(2 * HIDDEN), r])
    dp, of_dp = recovered(
        ours,
        {
            "x (12.12)": (found["x"], lambda d: d @ bench.weights["weight_ih"]),
            "weight_ih (12.12)": (found["weight_ih"], lambda d: np.outer(d, cache.x)),
            "bias_ih (12.12)": (found["bias_ih"], lambda d: d),
        },
    )
    dq, of_dq = recovered(
        ours * to_q,
        {
            "previous h (12.11)": (
                found["initial"],
                lambda d: dh * z + d @ bench.weights["weight_hh"],
            ),
            "weight_hh (12.13)": (found["weight_hh"], lambda d: np.outer(d, h_prev)),
            "bias_hh (12.13)": (found["bias_hh"], lambda d: d),
        },
    )
    dr, dz, dn = np.split(dp, 3)
    return {
        "candidate (12.6)": same(dn, our_dn),
        "update gate (12.7)": same(dz, our_dz),
        "reset gate (12.8)": same(dr, dn * q_n * r * (1 - r)),
        "state's share (12.10)": same(dq, dp * to_q),
        **of_dp,
        **of_dq,
    }


def loop_marks(bench: Bench, kind: Any, ours: Any, states: int, of_step: Judged) -> Judged:
    """What surrounds a recurrent step, measured against their own step, however wrong that is."""
    step_is_right, step_was_tried = all(of_step.values()), any(of_step.values())
    x, initial = bench.draw(3, 2, INPUTS), bench.draw(states, 2, HIDDEN)
    doutputs, dfinal = bench.draw(3, 2, HIDDEN), bench.draw(states, 2, HIDDEN)
    cache = bench.cache(x, np.array([3, 3]), initial)
    before = np.stack([cache.h, cache.c] if states == 2 else [cache.h], axis=1)  # (T + 1, P, B, H)

    def run(kind: Any, times: slice, rows: slice, dy: Any, length: int) -> dict[str, Array]:
        part, state = x[times, rows], before[times.start][:, rows]
        lengths = np.full(part.shape[1], length, np.int32)
        return bench.gradients(kind, dy, x=part, lengths=lengths, initial=state)

    def step(t: int, rows: slice, dstate: Array) -> dict[str, Array]:
        """The gradient of h comes in as the output's, and that of c as the final state's."""
        rest = np.concatenate([0 * dstate[:1], dstate[1:]])
        return run(kind, slice(t, t + 1), rows, (dstate[:1], rest), 1)

    def agree(found: dict[str, Array], parts: list[dict[str, Array]], **joined: Array) -> bool:
        expected = {name: np.sum([p[name] for p in parts], 0) for name in bench.weights} | joined
        flat = (np.hstack([each[name].ravel() for name in expected]) for each in (found, expected))
        return step_was_tried and same(*flat)

    first, second, both = slice(0, 1), slice(1, 2), slice(0, 2)
    dstate, steps = 0 * dfinal[:, first], []
    for t in reversed(range(3)):
        dstate[0] += doutputs[t, first]
        steps.append(step(t, first, dstate))
        dstate = steps[-1]["initial"].copy()
    dy = doutputs[:, first], 0 * dstate
    if step_is_right:
        steps = [run(ours, slice(0, 3), first, dy, 3)]
    through_time = agree(run(kind, slice(0, 3), first, dy, 3), steps, initial=steps[-1]["initial"])

    alone = [step(0, rows, dfinal[:, rows]) for rows in (first, second)]
    dx = np.concatenate([each["x"] for each in alone], axis=1)
    doutput = doutputs[:1, first] * step_is_right  # which the final state's gradient must add to
    padded = run(kind, both, first, (np.concatenate([doutput, 0 * doutput]), dfinal[:, first]), 1)
    expected = run(ours, first, first, (doutput, dfinal[:, first]), 1)
    return {
        "from step to step": through_time,
        "final state (4.18)": agree(padded, [expected if step_is_right else alone[0]]),
        "sum over sentences": agree(step(0, both, dfinal), alone, x=dx),
    }


def scores_gradient(alpha: Array, values: Array, dcontext: Array) -> Array:
    dalpha = values @ dcontext  # (5.5)
    return alpha * (dalpha - alpha @ dalpha)  # (5.6)


def one_query(bench: Bench, kind: Any) -> tuple[Array, Any, dict[str, Array]]:
    """The gradient of the context, the forward pass's values, and their gradients."""
    queries, states = bench.draw(1, 1, HIDDEN), bench.draw(SOURCE, 1, INPUTS)
    inputs = {"queries": queries, "states": states, "lengths": np.array([SOURCE], np.int32)}
    dcontext = bench.draw(INPUTS)
    found = bench.gradients(kind, dcontext[None, None], **inputs)
    return dcontext, bench.cache(*inputs.values()), found


def attention_marks(kind: Any) -> Judged:
    bench = Bench(attention.Attention, INPUTS, HIDDEN)
    dcontext, cache, found = one_query(bench, kind)
    query, states, keys, alpha = map(np.squeeze, cache)
    weight, ours = bench.weights["key_projection.weight"], scores_gradient(alpha, states, dcontext)
    dscores, marks = recovered(
        ours,
        {
            "queries (5.7)": (found["queries"], lambda d: d @ keys),
            "key_projection.weight (5.8), (5.10)": (
                found["key_projection.weight"],
                lambda d: np.outer(query, d @ states),
            ),
            "states (5.9), (5.10)": (
                found["states"],
                lambda d: np.outer(alpha, dcontext) + np.outer(d, query @ weight),
            ),
        },
    )
    return {"scores (5.5), (5.6)": same(dscores, ours)} | marks


def additive_marks(kind: Any) -> Judged:
    bench = Bench(additive_attention.AdditiveAttention, INPUTS, HIDDEN)
    dcontext, cache, found = one_query(bench, kind)
    states, g, alpha = map(np.squeeze, cache)
    weight, ours = bench.weights["key_projection.weight"], scores_gradient(alpha, states, dcontext)
    to_a = bench.weights["v"] * (1 - g**2)
    da, of_da = recovered(
        ours[:, None] * to_a,
        {
            "queries (13.5)": (found["queries"], lambda d: d.sum(axis=0)),
            "key_projection.weight (13.6), (5.10)": (
                found["key_projection.weight"],
                lambda d: d.T @ states,
            ),
            "states (5.9), (5.10)": (
                found["states"],
                lambda d: np.outer(alpha, dcontext) + d @ weight,
            ),
        },
    )
    dscores, marks = recovered(
        ours,
        {
            "v (13.3)": (found["v"], lambda d: d @ g),
            "tanh (13.4)": (da, lambda d: d[:, None] * to_a),
        },
    )
    return {"scores (5.5), (5.6)": same(dscores, ours)} | marks | of_da


def scaled_marks(kind: Any) -> Judged:
    bench = Bench(scaled_attention.ScaledAttention)
    q, k, v, dc = (bench.draw(1, 1, rows, HIDDEN) for rows in (1, SOURCE, SOURCE, 1))
    found, alpha = bench.gradients(kind, dc, q=q, k=k, v=v), bench.cache(q, k, v).alpha.ravel()
    ours, root = scores_gradient(alpha, v[0, 0], dc.ravel()), HIDDEN**0.5
    dscores, marks = recovered(
        ours,
        {
            "q (25.8)": (found["q"], lambda d: d @ k[0, 0] / root),
            "k (25.9)": (found["k"], lambda d: np.outer(d, q) / root),
        },
    )
    dv = same(found["v"], np.outer(alpha, dc))
    return {"scores (25.5), (25.7)": same(dscores, ours), "v (25.6)": dv} | marks


MARKERS: dict[str, Callable[[Any], Judged]] = {
    "lstm": partial(recurrent_marks, "lstm", lstm.LSTM, lstm_step),
    "gru": partial(recurrent_marks, "gru", gru.GRU, gru_step),
    "attention": attention_marks,
    "additive_attention": additive_marks,
    "scaled_attention": scaled_marks,
}


def judge_equations(exercise: str, kind: Any) -> Judged:
    """For a layer with a wrong gradient. If no equation shows why, one more mark is lost."""
    if exercise not in MARKERS:
        return {}
    with np.errstate(all="ignore"):
        judged = MARKERS[exercise](kind)
    return judged | {"a whole ragged batch": False} if all(judged.values()) else judged
