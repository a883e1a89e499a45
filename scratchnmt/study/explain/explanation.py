"""Translating one sentence, and recording all that its page will show."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from scratchnmt.backend import CPU
from scratchnmt.decoding.translator import Search, Translation, Translator
from scratchnmt.errors import UserError
from scratchnmt.layers.hooks import watching
from scratchnmt.models import EncoderDecoder, build_model
from scratchnmt.storage.folder import Metadata
from scratchnmt.study.explain import backward
from scratchnmt.study.explain.forward import Values, forward_values
from scratchnmt.study.explain.tree import Column, beam_tree
from scratchnmt.text.batches import make_batch
from scratchnmt.text.tokenizer_base import Tokenizer, one_line

MOST_PIECES = 256
"""On either side. The page grows with the product of the two lengths."""


@dataclass
class Explanation:
    metadata: Metadata
    model: EncoderDecoder
    sentence: str
    search: Search
    translation: Translation
    tree: list[Column]
    limit: int  # the most pieces that the search could write
    usual: str  # what `translate` gives, which differs if the page has to show `translate --raw`
    target: str | None
    followed: list[int]  # the ids that the steps follow: the target's, or else the translation's
    values: Values
    sentences: int  # how many `translate` finds in the text that was given
    whole: str  # what it gives for all of them
    reach: backward.Reach | None = None
    check: backward.Check | None = None

    @property
    def caveat(self) -> str:
        """How the page treats a text of several sentences, or nothing if there is one."""
        if self.sentences == 1:
            return ""
        done = "follows the first" if self.target is None else "reads them as one, like the target"
        return f"The text has {self.sentences} sentences, and the page {done}."

    @property
    def log_likelihood(self) -> float:
        """Of the ids that are followed, with </s>."""
        return -float(self.values.steps["loss"].sum(dtype=np.float64))


def explain(
    translator: Translator, sentence: str, target: str | None = None, **flags: Any
) -> Explanation:
    """Follow the translation of `sentence` or, given one, `target`. The flags steer the search.

    Of several sentences it follows the first, unless there is a target, which belongs to them all.
    """
    text, search = one_line(sentence), translator.settings(**flags)
    sentences = translator.processor.sentences(text, search, None)
    if len(sentences) > 1 and target is None:
        sentence = sentences[0]
    source_ids = checked_ids(translator.source, sentence, "sentence")
    target_ids = None if target is None else checked_ids(translator.target, target, "target")
    translation, tree = searched(translator, sentence, search)
    usual = translation.text
    whole = translator.translate([text], warn=False, **flags)[0] if len(sentences) > 1 else usual
    # `score` reads a sentence as it is, and a tree shows nothing that was done outside the search.
    if not tree or (target_ids and translation.source_ids != source_ids):
        translation, tree = searched(translator, sentence, replace(search, raw=True))
    if not tree:
        raise UserError("The model gives no translation a probability: its training diverged.")

    followed = target_ids or translation.ids
    batch = make_batch([translation.source_ids], [followed])
    with CPU.active(), np.errstate(all="ignore"):  # on a GPU, kernels replace the code to be shown
        model = cpu_copy(translator, np.float32)
        values, cache = forward_values(model, batch)
        found = Explanation(
            translator.metadata,
            model,
            one_line(sentence),
            search,
            translation,
            tree,
            translator.limit(translation.source_ids, search),
            usual,
            target and one_line(target),
            followed,
            values,
            len(sentences),
            whole,
        )
        if target_ids:
            backward.add_backward_values(values, model, cache)
            found.reach = backward.reach(cpu_copy(translator, np.float32), batch, values)
            found.check = backward.check_one_weight(cpu_copy(translator, np.float64), batch)
    drop_misfits(values, source=len(translation.source_ids), target=len(followed) + 1)
    return found


def searched(
    translator: Translator, sentence: str, search: Search
) -> tuple[Translation, list[Column]]:
    """The translation, and the tree of the last search if that is where it came from."""
    with watching() as seen:
        translation = translator.search([sentence], search, [1])[0][0]
    tree, log_ps = [], []
    for _, name, value in (shown for shown in seen if shown.kind == "search"):
        if name == "log_p":
            log_ps.append(value)
        else:
            tree, log_ps = beam_tree(value, log_ps, translation.ids), []
    return translation, tree


def map_sides(name: str) -> tuple[str, str]:
    """The sentences along the rows and the columns of a layer's heads, which its name tells."""
    sides = {"encoder": ("source", "source"), "decoder": ("target", "target")}
    return sides.get(name.partition("_")[0], ("target", "source"))


def drop_misfits(values: Values, **lengths: int) -> None:
    """Keep only what can be drawn. A user's model may run a layer twice, or on a shorter source."""
    axes = {"once": (), "pieces": ("source",), "source": ("target", "source")}
    for name, kind in values.kinds().items():
        array = getattr(values, kind)[name]
        sides = map_sides(name) if kind == "heads" else axes.get(kind, ("target",))
        sizes = array.shape[kind == "heads" :][: len(sides)]
        if sizes != tuple(map(lengths.get, sides)) or not np.isfinite(array).all():
            del getattr(values, kind)[name]


def checked_ids(tokenizer: Tokenizer, text: str, role: str) -> list[int]:
    ids = tokenizer.encode(text)
    if not (text.strip() and ids):
        raise UserError(f"The {role} is empty. Give it some words, in quotation marks.")
    if len(ids) > MOST_PIECES:
        raise UserError(
            f"The {role} has {len(ids):,} pieces, and a page holds {MOST_PIECES}. "
            "Explain one sentence at a time."
        )
    return ids


def cpu_copy(translator: Translator, dtype: DTypeLike) -> EncoderDecoder:
    """The translator's model, with gradients of its own that start at zero.

    It shares the translator's weights if they are on the CPU and of that type already.
    """
    (original,), to_host = translator.models, translator.device.to_host
    model, trained = build_model(original.config, type(original)), original.parameters()
    for name, parameter in model.parameters().items():
        parameter.value = to_host(trained[name].value).astype(dtype, copy=False)
        parameter.grad = np.zeros(parameter.value.shape, dtype)
    return model
