"""Finding the page's values in the calls that a model makes to its layers.

The models say nothing of the page. It watches what goes into each layer and what comes out.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers import Layer
from scratchnmt.layers.hooks import Shown, around_calls, watching


class Call(NamedTuple):
    given: tuple[Any, ...]
    result: Any


Calls = dict[str, list[Call]]
"""In order, by the layer's path and the method's name, as in `decoder.step`."""


def given(call: Call) -> Any:
    return call.given[0]


def result(call: Call) -> Any:
    return call.result


def output(call: Call) -> Any:
    return call.result[0]


def gate_of(name: str, call: Call) -> Any:
    return getattr(call.result[1], name)


Source = tuple[str, str, str, Callable[[Call], Any]]
"""A value's name and kind, a pattern for the call that has it, and how to take it from there."""

ONCE: list[Source] = [  # From the last such call. A later row takes the place of an earlier one.
    ("x", "pieces", "source_words.forward", output),
    ("y", "steps", "target_words.forward", output),
    ("o", "steps", "output.forward", given),
    ("bridged", "steps", "output.bridge.forward", output),
    ("normalised", "steps", "output.norm.forward", output),
    ("logits", "vocabulary", "output.forward", output),
    ("convolved", "pieces", "conv.forward", output),
    ("levelled", "pieces", "conv_norm.forward", output),
    ("h_enc", "pieces", "encoder.forward", lambda c: c.result[0][0]),
    ("h_enc", "pieces", "encoder.rnn.forward", lambda c: c.result[0][0]),
    ("h_deep", "pieces", r"encoder.stack.\d+.forward", output),
    ("keys", "pieces", "attention.keys", lambda c: c.result.swapaxes(0, 1)),
    ("lowered", "steps", "lower.forward", lambda c: c.result[0][0]),
    ("context", "once", "context_dropout.forward", lambda c: c.result[0][0]),
    ("fed", "steps", "decoder.forward", given),
    ("u", "steps", "readout.forward", given),
    ("pairs", "steps", "readout.forward", output),
    ("x_placed", "pieces", "encoder.0.forward", given),
    ("y_placed", "steps", "decoder.0.forward", given),
    ("c_encoder", "pieces", r"encoder.\d+.attention.f.output.forward", given),
    ("c_decoder", "steps", r"decoder.\d+.attention.f.output.forward", given),
    ("c_cross", "steps", r"decoder.\d+.cross.f.output.forward", given),
    ("x_top", "pieces", "encoder_norm.forward", given),
    ("states", "pieces", "encoder_dropout.forward", output),
    ("dlogits", "vocabulary", "output.backward", given),
    ("doutput", "steps", "output.backward", result),
    ("dpairs", "steps", "readout.backward", given),
    ("dlowered", "steps", "lower.backward", given),
    ("dy", "steps", "target_words.backward", given),
    ("dstates", "pieces", "encoder_dropout.backward", given),
    ("dcontext", "once", "context_dropout.backward", lambda c: c.given[0][0]),
    ("dh_enc", "pieces", "encoder.backward", lambda c: c.given[0][0]),
    ("dh_last", "once", "encoder.backward", lambda c: c.given[0][1][0]),
    ("dc_last", "once", "encoder.backward", lambda c: c.given[0][1][1]),
    ("dh_last", "once", "s_projection.backward", result),
    ("dencoder_input", "pieces", "conv_norm.backward", given),
    ("dx", "pieces", "source_words.backward", given),
]
EACH_STEP: list[Source] = [
    ("scores", "source", "attention.scores", lambda c: c.result[:, 0]),
    ("a", "steps", "attention.step", output),
    ("query", "steps", "query_projection.forward", output),
    ("o_before", "steps", "decoder.step", lambda c: c.given[2]),
    ("s_before", "steps", "decoder.step", lambda c: c.given[1][0]),
    *((name, "steps", "decoder.step", lambda c: c.result[0][0]) for name in ("h_dec", "s")),
    ("c_dec", "steps", "decoder.step", lambda c: c.result[0][1]),
    *((gate, "steps", "decoder.step", partial(gate_of, gate)) for gate in "ifgrzn"),
    ("gate_o", "steps", "decoder.step", partial(gate_of, "o")),
    ("u", "steps", "combine.forward", given),
    ("v", "steps", "combine.forward", output),
    ("dv", "steps", "combine.input_backward", given),
    ("du", "steps", "combine.input_backward", result),
    ("da", "steps", "attention.step_backward", given),
    ("dquery", "steps", "query_projection.input_backward", given),
    ("dstate", "steps", "decoder.step_backward", lambda c: c.given[0][0]),
]
HEADS = re.compile(r"(encoder|decoder)\.(\d+)\.(attention|cross)\.f\.attention\.forward")
ABSENT = AttributeError, IndexError, KeyError, TypeError, ValueError
"""A user's own layer may take and return anything, and then has no such value."""


@contextmanager
def collecting(model: Layer) -> Iterator[list[Shown]]:
    """Yields a list that holds, after the block, what was found and what the model has shown."""
    calls: Calls = defaultdict(list)

    def note(path: str, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        returned = method(*args, **kwargs)
        calls[path + method.__name__].append(Call((*args, *kwargs.values()), returned))
        return returned

    with watching() as seen, around_calls(model, note):
        yield seen
    own, found = {shown.name for shown in seen}, values_in(dict(calls))
    seen[:0] = [shown for shown in found if shown.name not in own]


def values_in(calls: Calls) -> list[Shown]:
    found: dict[str, tuple[str, Any]] = {}
    for name, kind, pattern, take in ONCE:
        with suppress(*ABSENT):
            found[name] = kind, take(calls[[c for c in calls if re.fullmatch(pattern, c)][-1]][-1])
    for name, kind, call, take in EACH_STEP:
        with suppress(*ABSENT):
            steps = np.stack(list(map(take, calls[call])))
            found[name] = kind, steps[::-1] if call.endswith("backward") else steps
    for match in filter(None, map(HEADS.fullmatch, calls)):
        with suppress(*ABSENT):
            name = f"{'cross' if match[3] == 'cross' else match[1]}_{int(match[2]) + 1}"
            found[name] = "heads", calls[match[0]][-1].result[1].alpha.swapaxes(0, 1)
    for name, kind, derive in DERIVED:
        with suppress(*ABSENT):
            found[name] = kind, derive(calls, {name: value for name, (_, value) in found.items()})
    return [Shown(kind, name, x) for name, (kind, x) in found.items() if isinstance(x, np.ndarray)]


def encoder_cells(calls: Calls, values: dict[str, Array]) -> Array:
    right, left = (calls[f"encoder.rnn.{way}.forward"][-1] for way in ("rightward", "leftward"))
    return np.concatenate([right.result[1].states[1][1:], left.result[1].states[1][:0:-1]], axis=2)


def whole_do(calls: Calls, values: dict[str, Array]) -> Array:
    """(8.2): each step but the last also hears from the next."""
    fed = [call.result for call in calls["decoder.fed_backward"]][-2::-1]
    return values["doutput"] + np.stack([*fed, 0 * calls["combine.input_backward"][0].given[0]])


def dstate_before(calls: Calls, values: dict[str, Array]) -> Array:
    first = calls["decoder.step_backward"][-1].result[1][0]
    first = first + sum(
        call.result for call in calls.get("query_projection.input_backward", [])[-1:]
    )
    return np.concatenate([first[None], values["dstate"][:-1]])


DERIVED: list[tuple[str, str, Callable[[Calls, dict[str, Array]], Array]]] = [
    ("c_enc", "pieces", encoder_cells),
    *(
        (name, "once", lambda calls, values: values["s_before"][0])
        for name in ("h_first", "s_first")
    ),
    ("c_first", "once", lambda calls, values: calls["decoder.step"][0].given[1][1]),
    ("do", "steps", whole_do),
    ("dstate_before", "steps", dstate_before),
]
