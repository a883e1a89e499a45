"""A model from outside the package is explained by its own code, and by none that it replaced."""

import re
from html import unescape
from typing import ClassVar

import numpy as np
import pytest

from scratchnmt.errors import UserError
from scratchnmt.layers import Attention, Linear, Recurrent
from scratchnmt.layers.hooks import show
from scratchnmt.models import Context, EncoderDecoder, Luong
from scratchnmt.study.explain import explain, render
from tests.study.test_explain import SENTENCE, TARGET, translator_of


class Elman(Recurrent):
    GATES, STATES = 1, 1

    def cell(self, a, previous):
        h = np.tanh(a)
        return (h,), h

    def cell_backward(self, dstate, h):
        return dstate[0] * (1 - h**2), (0,)


class WithElman(Luong):
    def choose_cell(self):
        return Elman


class Doubled(Attention):
    def keys(self, values):
        return 2 * super().keys(values)

    def keys_backward(self, dkeys, values):
        return super().keys_backward(2 * dkeys, values)


class Sharper(Luong):
    def __init__(self, config):
        super().__init__(config)
        self.attention = Doubled(2 * config.hidden_size, config.hidden_size)


class Bag(EncoderDecoder):
    """Adds the sum of the source's embeddings to the previous piece's. Nothing is recurrent."""

    def __init__(self, config):
        super().__init__(config, output_size=config.hidden_size)
        self.mix = Linear(config.embed_size, config.hidden_size)

    def encode(self, x, lengths, key):
        return Context(None, x.sum(axis=0, keepdims=True)), len(x)

    def decode(self, y, context, key):
        outputs, cache = self.mix.forward(y + context.state)
        show("steps", summed=y + context.state, too_short=y[:1], not_a_number=y * np.nan)
        return outputs, context.state, cache

    def decode_backward(self, doutputs, cache):
        dy = self.mix.backward(doutputs, cache)
        return dy, dy.sum(axis=0, keepdims=True)

    def encode_backward(self, dcontext, length):
        return dcontext.repeat(length, axis=0)


class TwoLayers(Luong):
    """Shows two layers of three heads, made from its one map, and an encoder that mirrors."""

    def decode(self, y, context, key):
        outputs, state, cache = super().decode(y, context, key)
        alpha = cache.attention.alpha.swapaxes(0, 1)
        heads = np.stack([np.roll(alpha, shift, axis=-1) for shift in range(1, 7)])
        show("heads", layer_1=heads[:3], layer_2=heads[3:])
        show("heads", encoder_1=np.eye(alpha.shape[-1])[None, None, ::-1])
        return outputs, state, cache


def page_of(kind):
    found = explain(translator_of(kind=kind), SENTENCE, TARGET)
    assert found.check.verdict.agrees
    page = render(found)
    numbers = set(re.findall(r'"number">\(([\d.]+)', page))
    return page, numbers, set(re.findall(r"· ([\w.]+)</figcaption>", page))


def test_a_cell_of_ones_own_takes_the_place_of_the_lstm():
    page, numbers, functions = page_of(WithElman)
    assert {"8.11", "8.12", "6"} <= numbers and not numbers & {"5", "4.2", "4.4", "8.5", "8.10"}
    assert {"Elman.cell", "Elman.cell_backward", "WithElman.choose_cell"} <= functions
    assert "LSTM.cell" not in functions
    assert "return dstate[0] * (1 - h**2)" in unescape(re.sub("<.*?>", "", page))


def test_a_changed_score_loses_the_equations_that_it_breaks():
    _, numbers, functions = page_of(Sharper)
    assert {"5", "7", "8"} <= numbers and not numbers & {"6", "8.5", "8.7"}
    assert "Doubled.keys" in functions and "BaseAttention.keys" not in functions


def test_an_overridden_method_is_not_quoted():
    _, _, functions = page_of(TwoLayers)
    assert {"TwoLayers.decode", "Luong.encode"} <= functions and "Luong.decode" not in functions


def test_a_model_written_from_nothing_shows_its_ends_and_what_it_offers():
    page, numbers, functions = page_of(Bag)
    assert numbers == {"2.1", "12", "13", "7.5", "2.2"} and "Bag.encode_backward" in functions
    own = page.partition('<section id="own">')[2]
    assert re.findall('data-value="(.*?)"', own) == ["summed"]


def test_an_unknown_entry_is_named():
    class Misspelt(Luong):
        EXPLAIN: ClassVar = {"decoder": "target 99"}

    with pytest.raises(UserError, match="EXPLAIN lists 99"):
        page_of(Misspelt)
