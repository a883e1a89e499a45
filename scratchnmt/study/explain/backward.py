"""The backward pass over one pair: its values, where each step's gradient goes, and a check."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.backend.fixed import setting
from scratchnmt.backend.ops import product_hook
from scratchnmt.checking.gradcheck import STEP, TOLERANCE
from scratchnmt.checking.verdict import Verdict
from scratchnmt.layers.hooks import around_calls
from scratchnmt.models import EncoderDecoder, Loss
from scratchnmt.models.loss import PassCache
from scratchnmt.study.explain.calls import collecting
from scratchnmt.study.explain.forward import Values
from scratchnmt.text.batches import Batch

Hook = Callable[..., Array]

ROWS = 32
"""The losses of this many steps go back together, each in its own row of a batch."""


class Reach(NamedTuple):
    """The norms of gradients. Row t is for step t's loss, and the last row for their sum."""

    source: Array  # (T + 1, S) at each source embedding
    states: Array | None  # (T + 1, T + 1) at each state of a recurrent decoder, from its first


class Check(NamedTuple):
    """One element of the source embedding table, nudged both ways."""

    piece: int
    unit: int
    weight: float
    above: float  # the loss with the weight raised by STEP
    below: float
    verdict: Verdict


def add_backward_values(values: Values, model: EncoderDecoder, cache: PassCache) -> None:
    """Send the summed loss back through the cache of `forward_values`."""
    with collecting(model) as seen:
        Loss(model).backward(np.ones_like(values.steps["loss"])[:, None], cache)
    values.add(seen)
    values.once |= {f"{name}.grad": p.grad for name, p in model.parameters().items()}


def once_for_copies(copies: int) -> Hook:
    """Makes each product of a batch whose sentences are all the same for one of them only."""

    def hook(multiply: Hook, a: Array, b: Array) -> Array:
        groups = None if len(a) % copies else a.reshape(-1, copies, a.shape[1])
        if groups is None or not (groups == groups[:, :1]).all():
            return multiply(a, b)
        return multiply(groups[:, 0], b).repeat(copies, axis=0)

    return hook


def without_weight_gradients(model: EncoderDecoder) -> AbstractContextManager[None]:
    """Leaves out the products that only add to a weight's gradient, which are half of the work."""

    def unless_transposed(multiply: Hook, a: Array, b: Array) -> Array:
        is_transposed = a.strides[0] < a.strides[1]
        return np.zeros((len(a), b.shape[1]), a.dtype) if is_transposed else multiply(a, b)

    def hook(path: str, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        is_for_weights = method.__name__ in ("weight_backward", "weights_backward")
        if is_for_weights and method.__module__.startswith("scratchnmt."):
            with setting(product_hook, unless_transposed):
                return method(*args, **kwargs)
        return method(*args, **kwargs)

    return around_calls(model, hook)


def reach(model: EncoderDecoder, batch: Batch, values: Values) -> Reach:
    """Send each step's loss back alone, from the gradients of the outputs in `values`."""
    doutputs = values.steps["doutput"]
    steps, recurrent = len(doutputs), "dstate" in values.steps
    source, states = np.zeros((steps + 1, len(batch.source))), np.zeros((steps + 1, steps + 1))
    for start in range(0, steps, ROWS):
        own = np.arange(start, min(start + ROWS, steps))
        copies, end = Batch(*(np.repeat(a, len(own), axis=-1) for a in batch)), own[-1] + 1
        x, _ = model.source_words.forward(copies.source, None)
        y, _ = model.target_words.forward(copies.target[:end], None)
        with setting(product_hook, once_for_copies(len(own))):
            context, encoder_cache = model.encode(x, copies.source_lengths, None)
            outputs, _, decoder_cache = model.decode(y, context, None)
        alone = np.zeros_like(outputs)
        alone[own, own - start] = doutputs[own]
        extra = model.extra_loss(decoder_cache)
        dextra = [] if extra is None else [np.zeros_like(extra)]
        with collecting(model) as seen, without_weight_gradients(model):
            _, dcontext = model.decode_backward(alone, decoder_cache, *dextra)
            source[own] = norms(model.encode_backward(dcontext, encoder_cache)).T
        if recurrent:
            states[own, : end + 1] = state_norms({name: value for _, name, value in seen}).T
    source[-1] = norms(values.pieces["dx"])
    if recurrent:
        states[-1] = state_norms(values.steps)
    return Reach(source, states if recurrent else None)


def state_norms(shown: dict[str, Array]) -> Array:
    return norms(np.concatenate([shown["dstate_before"][:1], shown["dstate"]]))


def norms(x: Array) -> Array:
    """In float64, where the square of a gradient that has all but vanished is still not zero."""
    return np.linalg.norm(x.astype(np.float64), axis=-1)


def check_one_weight(model: EncoderDecoder, batch: Batch) -> Check:
    """Of a float64 model. The source embeddings' gradient has come through every other layer."""
    loss, table = Loss(model), model.source_words.embedding.weight
    losses, cache = loss.forward(batch, None)
    is_tied = table is model.output.projection.weight
    with nullcontext() if is_tied else without_weight_gradients(model):
        loss.backward(np.ones_like(losses), cache)
    place = int(np.abs(table.grad).argmax())
    weight, sides = float(table.value.flat[place]), []
    for shift in (STEP, -STEP):
        table.value.flat[place] = weight + shift
        sides.append(float(loss.forward(batch, None)[0].sum()))
    table.value.flat[place] = weight

    above, below = sides
    gradients = np.array([table.grad.flat[place]]), np.array([(above - below) / (2 * STEP)])
    # A loss near zero is a difference of logits that are not, and is rounded as they are.
    noise = float(10 * np.finfo(np.float64).eps * (losses + 1).sum() / STEP)
    name, shape = "source_words.embedding.weight", table.value.shape
    verdict = Verdict(name, shape, np.array([place]), *gradients, True, STEP, TOLERANCE, noise)
    return Check(place // shape[1], place % shape[1], weight, above, below, verdict)
