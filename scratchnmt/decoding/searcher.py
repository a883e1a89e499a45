"""From many sources to their hypotheses, all as ids: batches, length limits and the cores."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from scratchnmt.backend import Array, Device, current, fixed_weights
from scratchnmt.backend.cores import cores, share_out
from scratchnmt.decoding.arguments import Search
from scratchnmt.decoding.beam import BeamSearch, Hypothesis
from scratchnmt.decoding.sampling import Sampler
from scratchnmt.layers import Weights
from scratchnmt.models import EncoderDecoder
from scratchnmt.storage.folder import Metadata
from scratchnmt.text.batches import cut
from scratchnmt.text.ids import EOS
from scratchnmt.text.slots import SLOTS, SlotTokenizer

BATCH_ROWS = 4096  # at most this many hypotheses are extended at once
BATCH_POSITIONS = 65_536  # and they attend to at most this many source pieces in all
BATCH_CANDIDATES = 65_536  # and a step weighs at most this many extensions of them
BATCH_SOURCE = 4096  # source pieces; the encoder keeps some 20 kB for each, at `small`'s size
LONG_OUTPUT = 512  # pieces; unless asked for, or trained on, nothing longer is written
WORTH_COMPILING = 1000  # sentences at once; fewer never wait for a compiler


class Searcher:
    """A model, or an ensemble of models with the same vocabularies, on the device now active.

    `faster` gives a device that is worth a wait, such as one whose kernels must be compiled first.
    """

    def __init__(
        self,
        models: Sequence[EncoderDecoder],
        metadata: Metadata,
        faster: Callable[[], Device] | None = None,
    ) -> None:
        self.models, self.metadata, self.device = models, metadata, current()
        self.source, self.target = metadata.source, metadata.target
        self.faster = faster
        self.derived: dict[Any, Any] = {}  # what one search made of the weights, for the next

    def speed_up(self) -> None:
        """Move to the faster device, if there is one."""
        faster, self.faster = self.faster, None
        if faster and (device := faster()).describe() != self.device.describe():
            self.device, self.derived = device, {}
            with device.active():
                for model in self.models:
                    Weights(model)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Compute on the models' device, with what earlier calls have packed and traced."""
        kept = self.device.cached(self.derived, *self.models)
        with self.device.active(), fixed_weights(kept), np.errstate(all="ignore"):
            yield

    def hypotheses(
        self, sources: Sequence[list[int]], search: Search, numbers: Sequence[int]
    ) -> list[list[Hypothesis]]:
        """The best for each source, best first. Its number seeds its samples."""
        if len(sources) >= WORTH_COMPILING:
            self.speed_up()
        found = self.in_batches(sources, search, numbers, self.target.unwritable)
        # A poorly trained model can write nothing but spaces. Those lines go again without them.
        if again := [n for n, best in enumerate(found) if not best or self.is_blank(best[0].ids)]:
            spaces = [i for i in range(len(self.target)) if not self.target.decode([i]).strip()]
            banned = sorted({*self.target.unwritable, *spaces} - {EOS})
            sources, numbers = [sources[i] for i in again], [numbers[i] for i in again]
            for index, best in zip(again, self.in_batches(sources, search, numbers, banned)):
                found[index] = best
        return found

    def is_blank(self, ids: list[int]) -> bool:
        has_letter = any(piece[-1:].isalnum() for piece in self.target.pieces(ids[:4]))
        return not has_letter and not self.target.decode(ids).strip()

    def in_batches(
        self,
        sources: Sequence[list[int]],
        search: Search,
        numbers: Sequence[int],
        banned: Sequence[int],
    ) -> list[list[Hypothesis]]:
        """Search in batches of similar length, one on each core."""
        found: list[list[Hypothesis]] = [[] for _ in sources]
        lengths = np.array([len(ids) for ids in sources])
        width = 1 if search.sample else search.beam_size
        most = min(
            search.batch_size or BATCH_ROWS, BATCH_ROWS // width, BATCH_CANDIDATES // width**2
        )

        def search_batch(rows: Array) -> None:
            batch, seeds = [sources[row] for row in rows], [numbers[row] for row in rows]
            for row, best in zip(rows, self.run(batch, search, seeds, banned)):
                found[row] = best

        with self.working():
            workers = min(cores(), most)
            limits = most // workers, min(BATCH_SOURCE, BATCH_POSITIONS // width) // workers
            share_out(search_batch, cut(lengths.argsort(kind="stable"), lengths, *limits), workers)
        return found

    def run(
        self, sources: list[list[int]], search: Search, numbers: list[int], banned: Sequence[int]
    ) -> list[list[Hypothesis]]:
        limits = [self.limit(source, search) for source in sources]
        reserved = SLOTS if isinstance(self.target, SlotTokenizer) else ()
        shared: dict[str, Any] = {"banned": banned, "reserved": reserved}
        if search.sample:
            rngs = [
                np.random.default_rng([search.seed, n, *ids]) for n, ids in zip(numbers, sources)
            ]
            sampler = Sampler(self.models, search.temperature, search.top_p, **shared)
            return sampler.run(sources, limits, rngs)
        beam = BeamSearch(
            self.models,
            search.beam_size,
            search.length_penalty,
            search.n_best,
            no_repeat_ngram=search.no_repeat_ngram,
            **shared,
        )
        return beam.run(sources, limits)

    def limit(self, source: Sequence[int], search: Search) -> int:
        """The most pieces that a translation may have. Far beyond its training, a model loops."""
        expected = len(source) * self.metadata.search.length_ratio
        trained = self.metadata.training.get("options", {}).get("max_train_length", 0)
        return search.max_length or min(int(2 * expected) + 12, max(2 * trained, LONG_OUTPUT))
