"""Running a model along a given translation: how likely it is, and where the model looks."""

from collections.abc import Iterator, Sequence

import numpy as np

from scratchnmt.backend import Array, current, fixed_weights
from scratchnmt.decoding.pauses import pause
from scratchnmt.layers import CrossEntropy
from scratchnmt.models import EncoderDecoder
from scratchnmt.text.batches import Batch, Ids, cut, make_batch
from scratchnmt.text.ids import PAD

BATCH_TOKENS = 2048
CROSS_ENTROPY = CrossEntropy()


def bucket(size: int) -> int:
    """Small axes are rounded up, so that the program of one short batch serves others."""
    is_traced = current().kernels_in_use != "numpy"
    return size if size == 1 or size > 48 or not is_traced else -(-size // 4) * 4


def device_batches(sources: Sequence[Ids], targets: Sequence[Ids]) -> Iterator[tuple[Array, Batch]]:
    """Batches of similar length on the active device, each with the indices of its pairs."""
    sizes = np.array(
        [max(len(source), len(target) + 1) for source, target in zip(sources, targets)]
    )
    for rows in cut(sizes.argsort(kind="stable"), sizes, sentences=0, tokens=BATCH_TOKENS):
        pause()
        batch = make_batch([sources[row] for row in rows], [targets[row] for row in rows], bucket)
        yield rows, Batch(*map(current().from_host, batch))


def losses(model: EncoderDecoder, batch: Batch) -> Array:
    return CROSS_ENTROPY.forward(model.forward(batch, None)[0], batch.target[1:])[0]


def attention_weights(model: EncoderDecoder, batch: Batch) -> Array | None:
    return model.attention_weights(model.forward(batch, None)[1].decoder)


def log_likelihoods(
    models: Sequence[EncoderDecoder], sources: Sequence[Ids], targets: Sequence[Ids]
) -> Array:
    """log P(target and </s> | source) of each pair. An ensemble averages at each piece."""
    totals, to_host = np.zeros(len(sources)), current().to_host
    with fixed_weights():
        for rows, batch in device_batches(sources, targets):
            found = [current().run(losses, model, batch) for model in models]
            each = [-to_host(own).astype(np.float64) for own in found]
            mean = np.logaddexp.reduce(each) - np.log(len(models))  # (10.5)
            totals[rows] = mean.sum(axis=0, where=to_host(batch.target[1:]) != PAD)[: len(rows)]
    return totals


def attention(
    models: Sequence[EncoderDecoder], sources: Sequence[Ids], targets: Sequence[Ids]
) -> list[Array] | None:
    """Each pair's weights (target pieces, source pieces), averaged over the models that attend."""
    found = [np.empty(0)] * len(sources)
    with fixed_weights():
        for rows, batch in device_batches(sources, targets):
            each = [current().run(attention_weights, model, batch) for model in models]
            weights = [current().to_host(alpha) for alpha in each if alpha is not None]
            if not weights:
                return None
            for row, alpha in zip(rows, np.mean(weights, axis=0).swapaxes(0, 1)):
                found[row] = alpha[: len(targets[row]), : len(sources[row])].copy()
    return found
