"""What a model that keeps spans does with the few translations that could be better."""

import unicodedata
from dataclasses import replace

import regex

from scratchnmt.decoding import scoring
from scratchnmt.decoding.arguments import Search
from scratchnmt.decoding.beam import Hypothesis
from scratchnmt.decoding.loops import repeats_itself, without_loops
from scratchnmt.decoding.searcher import Searcher
from scratchnmt.text.slots import SLOTS, SlotTokenizer

WIDER = 16  # the least beam of a second search for a place for the slots

_STOP = regex.compile(r"\p{Sentence_Terminal}$")
_LETTER_LAST = regex.compile(r"[\w>]$")  # a slot's name ends in >


class Retry:
    def __init__(self, searcher: Searcher, search: Search) -> None:
        assert isinstance(searcher.source, SlotTokenizer)
        self.searcher, self.search = searcher, search
        self.source, self.target = searcher.source, searcher.target

    def improve(self, sources: list[list[int]], found: list[list[Hypothesis]]) -> None:
        """Changes `found`, and adds a stop to some of the `sources`."""
        if not self.search.sample:
            stops = [self.missing_stop(*each) for each in zip(sources, found)]
            for source, stop in zip(sources, stops):
                source += stop
            self.again(sources, found, [n for n, stop in enumerate(stops) if stop], self.search)
            # The length penalty rewards a hypothesis for going on until a slot happens to fit.
            wide = replace(self.search, beam_size=max(self.search.beam_size, WIDER))
            late = [n for n, best in enumerate(found) if best and self.overran(best[0].ids)]
            self.again(sources, found, late, replace(wide, length_penalty=0.0))
        found[:] = [self.loopless(*each) for each in zip(sources, found)]

    def again(
        self,
        sources: list[list[int]],
        found: list[list[Hypothesis]],
        chosen: list[int],
        search: Search,
    ) -> None:
        if not chosen:
            return
        results = self.searcher.hypotheses([sources[n] for n in chosen], search, chosen)
        for n, best in zip(chosen, results):
            found[n] = self.ranked(
                [each.ids for each in best], [each.log_probability for each in best]
            )

    def missing_stop(self, source: list[int], found: list[Hypothesis]) -> list[int]:
        """If the source has no final stop but its translation does, the source's stop of that kind.

        The model tells a sentence from a word, and a question from a statement, well enough. But it
        translates best what ends as its training sentences did.
        """
        if not (found and _LETTER_LAST.search(self.source.pieces(source[-1:])[0])):
            return []
        if not (written := _STOP.search(self.target.decode(found[0].ids[-3:]))):
            return []
        stops = filter(_STOP.match, self.source.conventions.symbols)
        alike = [stop for stop in stops if _kind(stop) == _kind(written[0])]
        return self.source.encode_rest(max(alike)) if alike else []  # 。 rather than .

    def overran(self, ids: list[int]) -> bool:
        """Whether a slot comes after the end of a sentence, as when the search had to force it."""
        last = max((n for n, piece in enumerate(ids) if piece in SLOTS), default=0)
        return any(map(_STOP.search, self.target.pieces(ids[:last])))

    def loopless(self, source: list[int], found: list[Hypothesis]) -> list[Hypothesis]:
        """The hypotheses with their loops cut out, and scored again. A source may repeat itself."""
        shorter = [without_loops(each.ids, self.target.decode) for each in found]
        if shorter == [each.ids for each in found] or repeats_itself(self.source.decode(source)):
            return found
        with self.searcher.working():
            totals = scoring.log_likelihoods(self.searcher.models, [source] * len(found), shorter)
        return self.ranked(shorter, totals.tolist())

    def ranked(self, targets: list[list[int]], totals: list[float]) -> list[Hypothesis]:
        penalty = 0 if self.search.sample else self.search.length_penalty
        found = (
            Hypothesis(ids, t, t / (len(ids) + 1) ** penalty) for ids, t in zip(targets, totals)
        )
        return sorted(found, key=lambda each: -each.score)


def _kind(stop: str) -> tuple[bool, bool]:
    name = unicodedata.name(stop, "")
    return "QUESTION" in name, "EXCLAMATION" in name
