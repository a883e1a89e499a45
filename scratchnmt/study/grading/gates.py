"""Finding the gate in which a recurrent layer's backward pass goes wrong.

Over many steps, a slip in one gate spoils every gradient. Over a single step of a single sentence
it cannot spread, and the gradient of a bias is exactly that of the gates before their activations.
"""

from typing import Any

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.checking.checks import CHECKS
from scratchnmt.study.exercises import gru, lstm
from scratchnmt.study.grading.bench import Bench

HIDDEN = 4

GATES = {
    "lstm": ["input gate (4.8)", "forget gate (4.9)", "candidate (4.10)", "output gate (4.6)"],
    "gru": ["reset gate (12.8)", "update gate (12.7)", "candidate (12.6)"],
}
STATES = {"lstm": ["previous h (4.12)", "previous c (4.11)"], "gru": ["previous h (12.11)"]}
BETWEEN_STEPS = {"lstm": "(4.7), (4.11) and (4.12)", "gru": "(12.11)"}


def factors(name: str, cache: Any) -> dict[str, Any]:
    """The values at the first step that a gate's gradient is, rightly or not, a product of."""
    if name == "lstm":
        values = dict(zip("ifgo", cache.gates[0]))
        values |= {"tanh(c)": np.tanh(cache.c[1]), "tanh(c_prev)": np.tanh(cache.c[0])}
        others = {"c": cache.c[1], "c_prev": cache.c[0]}
    else:
        values = dict(zip("rzn", cache.gates[0]))
        others = {"q_n": cache.gates[0][3], "(h_prev - n)": cache.h[0] - values["n"]}
    found = {"": 1.0, "-1": -1.0} | values | others | {"h": cache.h[1], "h_prev": cache.h[0]}
    for label, value in values.items():
        found |= {f"(1 - {label})": 1 - value, f"(1 - {label}^2)": 1 - value**2}
    return found | {f"{label} (1 - {label})": v * (1 - v) for label, v in values.items()}


def slip(theirs: Array, ours: Array, known: dict[str, Any]) -> str:
    """The one factor by which two gradients differ, in words, or nothing."""
    pairs = [(had, due) for had in known for due in known]
    for had, due in sorted(pairs, key=lambda pair: len(pair[0] + pair[1])):
        if np.allclose(theirs * known[due], ours * known[had], rtol=1e-7, atol=0):
            if "-1" in (had, due) and not (had and due):
                return " Its sign is wrong."
            if had and due:
                return f" It has the factor {had} where {due} belongs."
            return f" It has an extra factor {had}." if had else f" It lacks the factor {due}."
    return ""


def wrong_gate(name: str, kind: Any) -> str:
    """Where `kind`, a version of the layer `name` whose gradient of x is wrong, goes wrong."""
    if name not in GATES:
        return ""
    reference = CHECKS[name][0].kind
    bench = Bench(lstm.LSTM if name == "lstm" else gru.GRU, 5, HIDDEN)
    x, doutputs = bench.draw(3, 1, 5), bench.draw(3, 1, HIDDEN)
    initial = bench.draw(len(STATES[name]), 1, HIDDEN)

    def gradients(layer: Any, steps: int) -> dict[str, Array]:
        """For one sentence, when the final state is not used."""
        dy, lengths = (doutputs[:steps], 0 * initial), np.array([steps], np.int32)
        return bench.gradients(layer, dy, x=x[:steps], lengths=lengths, initial=initial)

    theirs, ours = gradients(kind, 1), gradients(reference, 1)

    def wrong_parts(tensor: str, labels: list[str]) -> dict[str, tuple[Array, Array]]:
        parts = zip(*(x[tensor].reshape(len(labels), HIDDEN) for x in (theirs, ours)))
        return {label: pair for label, pair in zip(labels, parts) if not np.allclose(*pair)}

    gates = wrong_parts("bias_ih", GATES[name])
    if np.allclose(theirs["x"], ours["x"]):  # then it is only the bias's own line that is wrong
        gates = {}
    elif not gates:
        return "On a single step every gate's gradient is right, and that of x is not."
    elif len(gates) == len(GATES[name]):
        return "Even on a single step, every gate's gradient is wrong."
    elif name == "lstm" and list(gates) == GATES[name][:3]:
        gates = {"cell (4.7)": gates[GATES[name][0]]}  # which these three share
    elif name == "gru" and GATES[name][2] in gates:
        gates.pop(GATES[name][0], None)  # the reset gate's is made from the candidate's
    if wrong := gates or wrong_parts("initial", STATES[name]):
        known = factors(name, bench.cache(x, np.array([3]), initial))
        return "\n".join(
            f"On a single step, the gradient of the {label} is wrong.{slip(*pair, known)}"
            for label, pair in wrong.items()
        )
    if not np.allclose(gradients(kind, 3)["x"], gradients(reference, 3)["x"]):
        return (
            "A single step is right, and several are not. Check the order of the steps, and that "
            f"{BETWEEN_STEPS[name]} add to what the state's gradient already holds."
        )
    return "One sentence is right if its final state is not used. Check (4.18), and the batch axis."
