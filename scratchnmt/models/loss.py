"""A model with its loss: the function that training differentiates."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers import Consistency, CrossEntropy, Layer
from scratchnmt.layers.cross_entropy import LossCache
from scratchnmt.layers.hooks import show
from scratchnmt.models.base import EncoderDecoder, ModelCache
from scratchnmt.text.batches import Batch


class PassCache(NamedTuple):
    model: ModelCache
    cross_entropy: LossCache
    slopes: Array | None = None  # of R-Drop's loss


class Loss(Layer):
    """The cross-entropy of each target piece."""

    def __init__(self, model: EncoderDecoder, smoothing: float = 0.0) -> None:
        self.model = model
        self.cross_entropy = CrossEntropy(smoothing)

    def forward(self, batch: Batch, key: Array | None) -> tuple[Array, PassCache]:
        """The losses (T, B), zero on the padding. With no key, nothing is dropped out."""
        logits, model_cache = self.model.forward(batch, key)
        losses, loss_cache = self.cross_entropy.forward(logits, batch.target[1:])  # (12) and (13)
        return losses, PassCache(model_cache, loss_cache)

    def backward(self, dlosses: Array, cache: PassCache) -> None:
        dlogits = self.cross_entropy.backward(dlosses, cache.cross_entropy)  # (7.6)
        show("vocabulary", dlogits=dlogits)
        self.model.backward(dlogits, cache.model)


class RDropLoss(Loss):
    """Predicts each sentence under two dropout masks, and adds a cost for disagreeing."""

    def __init__(self, model: EncoderDecoder, smoothing: float, weight: float) -> None:
        super().__init__(model, smoothing)
        self.consistency = Consistency()
        self.weight = weight

    def forward(self, batch: Batch, key: Array | None) -> tuple[Array, PassCache]:
        batch = Batch(*(np.repeat(array, 2, axis=-1) for array in batch))
        if key is not None:
            key = key.copy()
            key[2:] *= 2  # the rows before this share of the batch are doubled too
        logits, model_cache = self.model.forward(batch, key)
        divergence, slopes = self.consistency.forward(logits, batch.target[1:])
        both, loss_cache = self.cross_entropy.forward(logits, batch.target[1:])
        losses = (both[:, 0::2] + both[:, 1::2]) / 2 + self.weight * divergence  # (20.6)
        return losses, PassCache(model_cache, loss_cache, slopes)

    def backward(self, dlosses: Array, cache: PassCache) -> None:
        assert cache.slopes is not None
        dboth = np.repeat(dlosses / 2, 2, axis=1)
        dlogits = self.cross_entropy.backward(dboth, cache.cross_entropy)
        dlogits += self.consistency.backward(dlosses * self.weight, cache.slopes)  # (20.7)
        self.model.backward(dlogits, cache.model)
