"""The stream of training batches, which is a function of the seed and the epoch alone."""

from collections.abc import Callable, Iterator

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.backend.multiply import slices
from scratchnmt.options import Options
from scratchnmt.spans.augmentation import SlotAugmentation
from scratchnmt.storage.folder import Metadata
from scratchnmt.text.batches import Batch, epoch_batches, make_batch
from scratchnmt.text.encoded import EncodedPairs, resample
from scratchnmt.training.data.augment import augment
from scratchnmt.training.parallel import ProcessGroup


class Epoch:
    """The batches of one pass over the corpus."""

    def __init__(
        self,
        pairs: EncodedPairs,
        metadata: Metadata,
        options: Options,
        number: int,
        variation: SlotAugmentation | None = None,
    ) -> None:
        rng = np.random.default_rng([options.seed, number])
        pairs = augment(variation.apply(rng) if variation else pairs, metadata, options, rng)
        if options.subword_sampling:
            tokenizers, seed = (metadata.source, metadata.target), int(rng.integers(2**32))
            pairs = resample(pairs, *tokenizers, options.subword_sampling, seed)
        self.pairs, self.parts = pairs, options.accumulate
        self.target_lengths = pairs.target.lengths
        sizes = options.batch_size, options.batch_tokens
        self.batches = epoch_batches(pairs.source.lengths, self.target_lengths, *sizes, rng)

    def __len__(self) -> int:
        return len(self.batches)

    def tokens(self, index: int) -> int:
        """The target pieces of a whole batch, with </s> and without padding."""
        return int(self.target_lengths[self.batches[index]].sum()) + len(self.batches[index])

    def shares(
        self, index: int, group: ProcessGroup, bucket: Callable[[int], int]
    ) -> Iterator[tuple[Batch, int]]:
        """This process's parts of a batch, each with the row at which it starts in the whole."""
        rows: Array = self.batches[index]
        parts = slices(len(rows), group.size * self.parts)
        for part in parts[group.rank * self.parts : (group.rank + 1) * self.parts]:
            if chosen := rows[part].tolist():
                sources = [self.pairs.source[row] for row in chosen]
                targets = [self.pairs.target[row] for row in chosen]
                yield make_batch(sources, targets, bucket), part.start
