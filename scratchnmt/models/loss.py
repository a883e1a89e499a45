"""A model with its loss: the function that training differentiates."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers import Consistency, CrossEntropy, Layer
from scratchnmt.layers.cross_entropy import LossCache
from scratchnmt.models.base import EncoderDecoder, ModelCache
from scratchnmt.text.batches import Batch
from scratchnmt.text.ids import PAD


class PassCache(NamedTuple):
    model: ModelCache
    cross_entropy: LossCache
    logits: Array
    has_extra: bool  # whether the model has added a loss of its own


class Loss(Layer):
    """The cross-entropy of each target piece, and any `extra_loss` of the model's."""

    def __init__(self, model: EncoderDecoder, smoothing: float = 0.0) -> None:
        self.model = model
        self.cross_entropy = CrossEntropy(smoothing)

    def forward(self, batch: Batch, key: Array | None) -> tuple[Array, PassCache]:
        """The losses (T, B), zero on the padding. With no key, nothing is dropped out."""
        logits, model_cache = self.model.forward(batch, key)
        losses, loss_cache = self.cross_entropy.forward(logits, batch.target[1:])  # (12) and (13)
        if (extra := self.model.extra_loss(model_cache.decoder)) is not None:
            losses = losses + extra * (loss_cache.targets != PAD)
        return losses, PassCache(model_cache, loss_cache, logits, extra is not None)

    def backward(self, dlosses: Array, cache: PassCache, dlogits: Array | float = 0.0) -> None:
        """`dlogits` is what any other reader of the logits sends back."""
        dlogits = dlogits + self.cross_entropy.backward(dlosses, cache.cross_entropy)  # (7.6)
        dextra = [dlosses * (cache.cross_entropy.targets != PAD)] if cache.has_extra else []
        self.model.backward(dlogits, cache.model, *dextra)


class RDropCache(NamedTuple):
    both: PassCache
    slopes: Array


class RDropLoss(Layer):
    """Predicts each sentence under two dropout masks, and adds a cost for disagreeing."""

    def __init__(self, model: EncoderDecoder, smoothing: float, weight: float) -> None:
        self.model = model
        self.each = Loss(model, smoothing)
        self.consistency = Consistency()
        self.weight = weight

    def forward(self, batch: Batch, key: Array | None) -> tuple[Array, RDropCache]:
        batch = Batch(*(np.repeat(array, 2, axis=-1) for array in batch))
        if key is not None:  # the rows before this share of the batch are doubled too
            key = np.concatenate([key[:2], 2 * key[2:]])
        both, cache = self.each.forward(batch, key)
        divergence, slopes = self.consistency.forward(cache.logits, batch.target[1:])
        losses = (both[:, 0::2] + both[:, 1::2]) / 2 + self.weight * divergence  # (20.6)
        return losses, RDropCache(cache, slopes)

    def backward(self, dlosses: Array, cache: RDropCache) -> None:
        dlogits = self.consistency.backward(dlosses * self.weight, cache.slopes)
        self.each.backward(np.repeat(dlosses / 2, 2, axis=1), cache.both, dlogits)  # (20.7)
