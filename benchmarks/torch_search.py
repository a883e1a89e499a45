"""Beam search in PyTorch, inside our translator.

It is batched, shares a sentence's encoder states across its beam, drops finished sentences and
stays on the device.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch_models import Memory, Seq2Seq
from torch_twins import twin

from scratchnmt.backend import CPU
from scratchnmt.decoding.arguments import Search
from scratchnmt.decoding.beam import Hypothesis
from scratchnmt.decoding.translator import Translator
from scratchnmt.text.batches import pad_sources
from scratchnmt.text.ids import BOS, EOS
from scratchnmt.text.slots import SLOTS, SlotTokenizer

NEVER = -torch.inf


@torch.inference_mode()
def beam_search(
    model: Seq2Seq,
    source: Tensor,
    lengths: Tensor,
    limits: list[int],
    search: Search,
    banned: Sequence[int],
) -> list[list[Hypothesis]]:
    """The search of derivations/10-beam-search.md, for A live sentences with W slots each."""
    count, device, size = len(limits), source.device, search.beam_size
    memory, state = model.encode(source, lengths if lengths.min() < len(source) else None)
    sentences, slots = torch.arange(count, device=device), torch.arange(size, device=device)
    limit, room = torch.tensor(limits, device=device), torch.full_like(sentences, size)
    barred = torch.tensor(banned, device=device)
    not_end = torch.arange(model.config.target_vocab, device=device) != EOS
    history = source.new_full((count, 1, 1), BOS)  # (A, W, pieces so far)
    totals = torch.zeros(count, 1, dtype=torch.float64, device=device)  # (A, W)
    best = torch.full_like(totals[:, 0], NEVER)  # the score of each sentence's best ending
    best_ids = source.new_full((count, max(limits) + 1), EOS)

    for length in range(1, max(limits) + 2):
        (live, width), rows = totals.shape, torch.arange(len(totals), device=device)
        outputs, state = model.decode(history[:, :, -1].reshape(1, -1), memory, state)
        log_p = model.log_probabilities(outputs[0]).view(live, width, -1)
        log_p.index_fill_(2, barred, NEVER)
        if length == 1:
            log_p[:, :, EOS] = NEVER
        if length > min(limits):
            log_p.masked_fill_((length > limit)[:, None, None] & not_end, NEVER)

        top, candidates = log_p.topk(size)
        totals, chosen = (totals[:, :, None] + top).flatten(1).topk(size)
        totals.masked_fill_(slots >= room[:, None], NEVER)
        parents, pieces = chosen // size, candidates.flatten(1).gather(1, chosen)
        history = torch.cat([history[rows[:, None], parents], pieces[:, :, None]], 2)

        ends = (pieces == EOS) & (totals > NEVER)
        score, slot = (totals.masked_fill(~ends, NEVER) / length**search.length_penalty).max(1)
        better, kept = (score > best[sentences])[:, None], best_ids[sentences, :length]
        best_ids[sentences, :length] = torch.where(better, history[rows, slot, 1:], kept)
        best[sentences] = bar = torch.maximum(best[sentences], score)
        room, totals = room - ends.sum(1), totals.masked_fill(ends, NEVER)

        hope = totals.amax(1) / (limit + 1).double() ** search.length_penalty
        going = (hope > bar).nonzero()[:, 0]  # the one wait for the device in a step
        if not len(going):
            break
        parents = parents + rows[:, None] * width
        if len(going) < live:
            sentences, limit, room, totals, history, parents = (
                x[going] for x in (sentences, limit, room, totals, history, parents)
            )
            memory = memory and Memory(*(x if x is None else x[going] for x in memory))
        state = tuple(x[parents.flatten()] for x in state)

    found = []
    for ids, score in zip(best_ids.tolist(), best.tolist()):
        end = ids.index(EOS)
        found.append([Hypothesis(ids[:end], score * (end + 1) ** search.length_penalty, score)])
    return found


class TorchTranslator(Translator):
    """Our translator, with PyTorch's model and search in place of ours."""

    def __init__(self, ours: Translator, compiled: bool) -> None:
        self.place = "cuda" if ours.device.name == "gpu" else "cpu"
        with (CPU if self.place == "cpu" else ours.device).active():  # it shares out the batches
            super().__init__(ours.models, ours.metadata)
        self.model = twin(ours.models[0]).to(self.place)
        if compiled:
            self.model.compile_parts(dynamic=True)

    def run(
        self, sources: list[list[int]], search: Search, numbers: list[int], banned: Sequence[int]
    ) -> list[list[Hypothesis]]:
        source, lengths = (torch.from_numpy(array).long() for array in pad_sources(sources))
        limits = [self.limit(ids, search) for ids in sources]
        if isinstance(self.target, SlotTokenizer):  # no span is kept, so none may be written
            banned = [*banned, *SLOTS]
        return beam_search(self.model, source.to(self.place), lengths, limits, search, banned)
