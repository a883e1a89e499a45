"""Checking that a model computes in a search, step by step, what it computes in training.

Its gradients can all be right while the two differ: a state that `decode` keeps in a local variable
is lost between steps, and a position that it counts from the start of y is 0 at every step.
"""

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.backend.trees import each_array
from scratchnmt.models import Context, EncoderDecoder
from scratchnmt.text.batches import Batch

TOLERANCE = 1e-6


def searched_logits(model: EncoderDecoder, batch: Batch) -> list[Array]:
    """The logits (B, V) of each step along the targets, got as a search gets them.

    Each sentence has a second hypothesis, with other pieces, and the two change places at every
    step. Halfway, the sentences do too.
    """
    steps, count = batch.target[:-1].shape
    memory, state = model.start(batch.source, batch.source_lengths)
    order = np.arange(count, dtype=np.int32)
    state, found = model.reorder(state, order.repeat(2)), []
    for t, pieces in enumerate(batch.target[:-1]):
        true = 2 * np.arange(count) + t % 2
        previous = np.full(2 * count, 3 + t % 2, np.int32)
        previous[true] = pieces[order]
        outputs, state = model.advance(previous, Context(memory, model.make_room(state, t + 1)))
        found.append(model.output.forward(outputs)[0][true][order.argsort()])
        rows = np.arange(2 * count, dtype=np.int32) ^ 1
        if t == steps // 2:
            order, rows = order[::-1], rows.reshape(count, 2)[::-1].ravel()
            memory = each_array(lambda array: array[::-1].copy(), memory)
        state = model.reorder(state, rows)
    return found


def search_fault(model: EncoderDecoder, batch: Batch) -> str | None:
    """Where the search of a float64 model first leaves its teacher-forced logits, if it does."""
    expected, _ = model.forward(batch, None)
    for step, (ours, theirs) in enumerate(zip(searched_logits(model, batch), expected), 1):
        error = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
        if not error <= TOLERANCE:
            return (
                f"its search computes another function than its training: at step {step} the "
                f"logits differ by {error:.1e} of their norm. A search calls `decode` with one "
                "step at a time, so all that the next step needs, such as a running sum or a "
                "position, must be in the state that it returns, and `reorder` must move it"
            )
    return None
