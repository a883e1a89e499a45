"""Which lines not to trust, and why, in plain words. Derivation: derivations/34-confidence.md."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby

import numpy as np
import regex

from scratchnmt.backend import Array
from scratchnmt.corpus.languages import find_language
from scratchnmt.decoding import confidence
from scratchnmt.decoding.arguments import Search
from scratchnmt.decoding.confidence import DEFAULT_WEIGHTS, Evidence
from scratchnmt.decoding.processor import Processor
from scratchnmt.decoding.searcher import Searcher
from scratchnmt.decoding.translation import Translation, text_of
from scratchnmt.options import MAX_PIECES
from scratchnmt.spans import markup, patterns
from scratchnmt.spans.finding import Span
from scratchnmt.storage.metadata import Calibration
from scratchnmt.text.characters import INNER_STOP, LETTER, UNSPACED
from scratchnmt.text.conventions import CASED_WORD, script
from scratchnmt.text.ids import UNK
from scratchnmt.text.lines import MAX_LINE_CHARS
from scratchnmt.text.slots import SLOTS, SlotTokenizer
from scratchnmt.text.tokenizer_base import BYTE_PIECES, SPACE

THRESHOLD = 0.5  # for a model that was not calibrated
IGNORED = 0.3  # a clause with less than this share of another's coverage was left out
FAULT = 0.25  # what each fault leaves of a line's confidence
MOST_QUOTED = 5

_CLAUSE_END = regex.compile(rf"{SPACE}?[\p{{Terminal_Punctuation}}—]+")
_SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}\W*$")
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_KEPT = regex.compile(
    "|".join(
        p.pattern for p in (patterns.CODE, patterns.TAG, patterns.ADDRESS, patterns.PLACEHOLDER)
    ),
    regex.VERSION1,
)


class Judge:
    """A *fault* is enough to doubt a line. A *sign* only explains why its confidence is low."""

    def __init__(
        self, searcher: Searcher, processor: Processor, calibration: Calibration | None
    ) -> None:
        self.searcher, self.processor, self.source = searcher, processor, searcher.source
        known = calibration or Calibration(DEFAULT_WEIGHTS, THRESHOLD)
        self.weights = np.array([known.weights.get(name, 0.0) for name in DEFAULT_WEIGHTS])
        self.threshold, self.longest = known.threshold, known.longest
        self.unknown = {UNK, *(self.source.table.get(piece, UNK) for piece in BYTE_PIECES)}
        self.rare = self.unknown | known.rare_ids()

    @cached_property
    def usual_length(self) -> float:
        """Of the target's pieces, so that one set of weights suits English and Chinese."""
        pieces = (piece for piece in self.searcher.target.table if not piece.startswith("<"))
        return float(np.mean([len(piece.strip(SPACE)) for piece in pieces] or [1])) or 1.0

    def weigh(self, sentences: Sequence[Translation]) -> tuple[Array, list[Evidence]]:
        """The features (N, F) of sentences that the model wrote, and what they were made from."""
        with self.searcher.working():
            seen = confidence.evidence(self.searcher.models, sentences) if sentences else []
        rows = [
            confidence.features(t, each, self.share_of_rare(t), self.usual_length)
            for t, each in zip(sentences, seen)
        ]
        return np.reshape(rows, (len(rows), len(DEFAULT_WEIGHTS))), seen

    def share_of_rare(self, sentence: Translation) -> float:
        return sum(i in self.rare for i in sentence.source_ids) / len(sentence.source_ids)

    def verdicts(
        self, lines: Sequence[str], found: Sequence[Sequence[Translation]], search: Search
    ) -> Iterator[tuple[float, list[str]]]:
        """Each line's confidence, which is that of its weakest sentence, and its reasons."""
        # The search makes pieces of one of very many spans, and together they may be too long.
        written = [[t for t in each if 0 < len(t.source_ids) <= 2 * MAX_PIECES] for each in found]
        x, seen = self.weigh([t for each in written for t in each])
        judged = zip(confidence.probability(x, self.weights).tolist(), seen)
        for line, whole, sentences in zip(lines, found, written):
            faults, signs, least = list(self.faults(line, whole, search)), list[str](), 1.0
            for sentence, (chance, each) in zip(sentences, judged):
                least = min(least, chance)
                faults += self.ignored(sentence, each)
                signs += self.signs(sentence, each) if chance < self.threshold else ()
            least *= FAULT ** len(faults)  # (34.9)
            if unknown := self.unknown_letters(sentences):  # which the features have counted
                faults.append(f"The model has never seen {_quoted(unknown)}.")
            yield round(least, 3), list(dict.fromkeys(faults + signs))

    def faults(self, line: str, found: Sequence[Translation], search: Search) -> Iterator[str]:
        if len(line) >= MAX_LINE_CHARS or any(len(t.source_ids) >= MAX_PIECES for t in found):
            yield "The line is too long, so its end was cut off and not translated."
        elif any(t.ids and len(t.ids) >= self.searcher.limit(t.source_ids, search) for t in found):
            yield "The translation was cut off at the limit of its length."
        if self.processor.translates and self.is_foreign(line):
            language = find_language(self.searcher.metadata.languages[0])
            yield f"The text does not seem to be in {language and language.display_name()}."
        if self.longest and any(len(t.source_ids) > self.longest for t in found):
            yield "The sentence is longer than nearly all that the model was trained on."
        if any(t.cut_apart for t in found):
            yield "Markup cuts the sentence into pieces, which were translated one by one."
        if search.raw or not (self.processor.translates or search.glossary):
            return
        if left_over := [text for t in found for text in self.left_over(t)]:
            yield f"The model found no place for {_quoted(left_over)}, and put it at the end."
        sentences = [t.source for t in found]
        spans = [p for s in sentences for p in self.processor.spans(s, search.glossary)]
        unsure = [
            p.source for p in spans if isinstance(p, Span) and p.quantity and p.quantity.unsure
        ]
        if unsure:
            yield f"The value of {_quoted(unsure)} is not certain."
        if lost := self.processor.lost(sentences, text_of(found), search):
            yield f"The translation lacks {_quoted(lost)}."

    def left_over(self, found: Translation) -> list[str]:
        """The spans that the search had to force in after the end of the sentence."""
        if not isinstance(self.source, SlotTokenizer) or INNER_STOP.search(found.source):
            return []
        own = self.searcher.target.pieces(found.ids)
        end = next((n for n, piece in enumerate(own) if _SENTENCE_END.search(piece)), len(own))
        abbreviated = end and own[end - 1].strip(SPACE).istitle()  # Mr.
        late = (n for n in range(end, len(own)) if found.ids[n] in SLOTS and not abbreviated)
        return [found.pieces[n] for n in late if any(map(str.isalnum, found.pieces[n]))]

    def unknown_letters(self, found: Sequence[Translation]) -> list[str]:
        unknown = [t for t in found if not self.unknown.isdisjoint(t.source_ids)]
        if not unknown:
            return []
        read = "".join(piece for t in unknown for piece in t.source_pieces).lower()
        words = (
            word for t in unknown for word in regex.findall(rf"[{UNSPACED}]|\p{{L}}+", t.source)
        )
        return [
            word
            for word in dict.fromkeys(words)
            if word.lower() not in read and not self.unknown.isdisjoint(self.source.encode(word))
        ]

    def is_foreign(self, line: str) -> bool:
        """Whether it is mostly in another script, names aside, or has few familiar words."""
        conventions = self.processor.conventions
        if foreign := conventions.foreign_letters(line):
            text = _KEPT.sub(" ", line)
            own = "".join(char for char in text if script(char) and char not in foreign)
            other = "".join(char if char in foreign else " " for char in text)
            prose = sum(not word.istitle() and not word.isupper() for word in other.split())
            weights = [
                len(t.replace(" ", "")) + 2 * len(_UNSPACED.findall(t)) for t in (own, other)
            ]
            enough = prose > 1 or (
                prose and (not own and (" " in other.strip() or _UNSPACED.search(other)))
            )
            return bool(enough) and weights[1] > (1 + bool(_UNSPACED.search(own))) * weights[0]
        if not (conventions.words and conventions.knows_most_words):
            return False
        words = [word for word in CASED_WORD.findall(_KEPT.sub(" ", line)) if word.islower()]
        return len(words) > 2 and 3 * sum(bool(conventions.usual_case(w)) for w in words) < len(
            words
        )

    def ignored(self, sentence: Translation, seen: Evidence) -> Iterator[str]:
        """The clauses to which the translation hardly attended."""
        if seen.coverage is None:
            return
        pieces = list(enumerate(sentence.source_pieces))
        if around := self.source.encode(""):  # an imported model's prompt and </s> are no text
            pieces = pieces[len(around) - 1 : -1]
        places = groupby(pieces, lambda p: bool(_CLAUSE_END.fullmatch(p[1])))
        clauses = [[n for n, _ in group] for is_end, group in places if not is_end]
        shares = [np.minimum(seen.coverage[clause], 1).mean() for clause in clauses]
        for clause, share in zip(clauses, shares):
            if len(clause) > 1 and share < IGNORED * max(shares):
                text = "".join(sentence.source_pieces[n] for n in clause).replace(SPACE, " ")
                if LETTER.search(text):
                    yield f"The model paid almost no attention to {_quoted([text.strip()])}."

    def signs(self, sentence: Translation, seen: Evidence) -> Iterator[str]:
        rare = [
            n for n, i in enumerate(sentence.source_ids) if i in self.rare and i not in self.unknown
        ]
        if words := [_word(sentence.source_pieces, n) for n in rare]:
            yield f"The model has seldom seen {_quoted(words)}."
        weakest = (
            _word(sentence.pieces, int(seen.log_probabilities[:-1].argmin()))
            if sentence.ids
            else ""
        )
        where = f", above all at {_quoted([weakest])}" if weakest.isalpha() else ""
        yield f"The model gives its own translation a low probability{where}."


def _word(pieces: Sequence[str], n: int) -> str:
    """The word that a piece is part of. In a script without capitals, the piece itself."""
    start, end = n, n + 1
    while start and pieces[start][:1].islower() and pieces[start - 1][-1:].isalpha():
        start -= 1
    while end < len(pieces) and pieces[end][:1].islower():
        end += 1
    return "".join(pieces[start:end]).replace(SPACE, "")


def _quoted(texts: Sequence[str]) -> str:
    texts = list(dict.fromkeys(markup.STAND_IN.sub("", text) for text in texts))
    more = f" and {len(texts) - MOST_QUOTED} more" if len(texts) > MOST_QUOTED else ""
    return ", ".join(f"'{text[:80]}'" for text in texts[:MOST_QUOTED]) + more
