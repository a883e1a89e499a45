"""Finding the gate in which a recurrent layer's backward pass goes wrong.

Over many steps, a slip in one gate spoils every gradient. Over a single step of a single sentence
it cannot spread, and the gradient of a bias is exactly that of the gates before their activations.
"""

from typing import Any

import numpy as np

from scratchnmt.backend import CPU, Array
from scratchnmt.checking.checks import CHECKS, noise
from scratchnmt.checking.gradcheck import Probe
from scratchnmt.study.exercises import gru, lstm

HIDDEN = 4

GATES = {
    "lstm": ["input gate (4.8)", "forget gate (4.9)", "candidate (4.10)", "output gate (4.6)"],
    "gru": ["reset gate (12.8)", "update gate (12.7)", "candidate (12.6)"],
}
STATES = {"lstm": ["previous h (4.12)", "previous c (4.11)"], "gru": ["previous h (12.11)"]}
BETWEEN_STEPS = {"lstm": "(4.7), (4.11) and (4.12)", "gru": "(12.11)"}


def gradients(kind: Any, ours: Probe, steps: int) -> dict[str, Array]:
    """Those of a layer with our weights, for one sentence, when the final state is not used."""
    x, initial = ours.inputs[0][:steps].copy(), ours.inputs[2].copy()
    layer = kind(x.shape[-1], HIDDEN)
    parameters = layer.parameters()
    for name, parameter in ours.parameters.items():
        parameters[name].value = parameter.value
        parameters[name].grad = np.zeros_like(parameter.value)
    with CPU.active():
        _, cache = layer.forward(x, np.array([steps], np.int32), initial)
        dx, dinitial = layer.backward((noise(steps, 1, HIDDEN), np.zeros_like(initial)), cache)[:2]
    return {"x": dx, "initial": np.array(dinitial)} | {n: p.grad for n, p in parameters.items()}


def factors(name: str, ours: Probe) -> dict[str, Any]:
    """The values at the first step that a gate's gradient is, rightly or not, a product of."""
    layer: Any = (lstm.LSTM if name == "lstm" else gru.GRU)(ours.inputs[0].shape[-1], HIDDEN)
    for label, parameter in layer.parameters().items():
        parameter.value = ours.parameters[label].value
    cache = layer.forward(*ours.inputs)[1]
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
    inputs = noise(3, 1, 5), np.array([3], np.int32), noise(len(STATES[name]), 1, HIDDEN)
    probe = Probe(reference(5, HIDDEN), inputs)  # type: ignore[call-arg]
    theirs, ours = (gradients(layer, probe, 1) for layer in (kind, reference))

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
        known = factors(name, probe)
        return "\n".join(
            f"On a single step, the gradient of the {label} is wrong.{slip(*pair, known)}"
            for label, pair in wrong.items()
        )
    if not np.allclose(gradients(kind, probe, 3)["x"], gradients(reference, probe, 3)["x"]):
        return (
            "A single step is right, and several are not. Check the order of the steps, and that "
            f"{BETWEEN_STEPS[name]} add to what the state's gradient already holds."
        )
    return "One sentence is right if its final state is not used. Check (4.18), and the batch axis."
