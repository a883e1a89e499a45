"""The backward pass over one pair: its values, where each step's gradient goes, and a check."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.backend.fixed import setting
from scratchnmt.backend.ops import product_hook
from scratchnmt.checking.gradcheck import STEP, TOLERANCE
from scratchnmt.checking.verdict import Verdict
from scratchnmt.layers.hooks import watching
from scratchnmt.models import EncoderDecoder, Loss
from scratchnmt.models.loss import PassCache
from scratchnmt.study.explain.forward import Values
from scratchnmt.text.batches import Batch

Hook = Callable[..., None]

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
    with watching() as seen:
        Loss(model).backward(np.ones_like(values.steps["loss"])[:, None], cache)
    values.add(seen)
    values.once |= {f"{name}.grad": p.grad for name, p in model.parameters().items()}
    if "dv" in values.steps and "combine.weight" in model.parameters():
        # The model adds (8.4) straight into the gradients of a and h_dec, and does not keep it.
        values.steps["du"] = values.steps["dv"] @ model.parameters()["combine.weight"].value


def once_for_copies(copies: int) -> Hook:
    """Makes each product of a batch whose sentences are all the same for one of them only."""

    def hook(multiply: Callable[..., None], a: Array, b: Array, out: Array, add: bool) -> None:
        if a.shape[-2] % copies:
            return multiply(a, b, out, add)
        groups = a.reshape(*a.shape[:-2], -1, copies, a.shape[-1])
        if not (groups == groups[..., :1, :]).all():
            return multiply(a, b, out, add)
        once = np.empty((*groups.shape[:-2], b.shape[-1]), out.dtype)
        multiply(groups[..., 0, :], b, once, False)
        out[...] = once.repeat(copies, axis=-2) + (out if add else 0)
        return None

    return hook


def without_weight_gradients(model: EncoderDecoder) -> Hook:
    """Leaves out the products that add to a weight's gradient, which are half of the work."""
    grads = [parameter.grad for parameter in model.parameters().values()]

    def hook(multiply: Callable[..., None], a: Array, b: Array, out: Array, add: bool) -> None:
        if not (add and any(np.may_share_memory(out, grad) for grad in grads)):
            multiply(a, b, out, add)

    return hook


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
        with watching() as seen, setting(product_hook, without_weight_gradients(model)):
            _, dcontext = model.decode_backward(alone, decoder_cache)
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
    unread = None if table is model.output.projection.weight else without_weight_gradients(model)
    with setting(product_hook, unread):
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
