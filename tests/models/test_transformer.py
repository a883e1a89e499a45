"""The Transformer against its equations, and its search against its training pass."""

import numpy as np
import pytest

from scratchnmt.backend import get_device, make_key
from scratchnmt.checking.checks import EVERY_OPTION
from scratchnmt.decoding.beam import BeamSearch
from scratchnmt.decoding.sampling import Sampler
from scratchnmt.decoding.scoring import attention, log_likelihoods
from scratchnmt.errors import UserError
from scratchnmt.layers import cache
from scratchnmt.models import ModelConfig
from scratchnmt.models.transformer import Transformer
from scratchnmt.text.batches import make_batch
from tests.tiny import SOURCES, TARGETS, assert_close, randomised, softmax, tiny_model

BATCH = make_batch(SOURCES, TARGETS)
HEADS = 2
LIMITS = [9, 3, 12, 6]


def transformer(dtype=np.float64, **changes):
    own = {"heads": HEADS, "feedforward_size": 5, "decoder_layers": 2}
    settings = {"embed_size": 6, "encoder_layers": 2, "dropout": 0.3} | changes
    return randomised(Transformer(ModelConfig(9, 6, "transformer", **settings, own=own)), 0, dtype)


def with_positions(x):
    t, j = np.indices(x.shape)
    angles = t / 10000 ** (j // 2 * 2 / x.shape[1])
    return x + np.where(j % 2, np.cos(angles), np.sin(angles))


def norm(layer, x):
    normal = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
    return normal * layer.gain.value + layer.bias.value


def affine(linear, x):
    return x @ linear.weight.value.T + (0 if linear.bias is None else linear.bias.value)


def attend(q, k, v):
    """For one query."""
    heads = zip(*(np.split(x, HEADS, axis=-1) for x in (q, k, v)))
    return np.concatenate([softmax(k @ q / np.sqrt(len(q))) @ v for q, k, v in heads])


def self_attend(sublayer, x, causal):
    q, k, v = np.split(affine(sublayer.f.qkv, norm(sublayer.norm, x)), 3, axis=1)
    ends = range(1, len(x) + 1) if causal else [len(x)] * len(x)
    c = np.array([attend(query, k[:end], v[:end]) for query, end in zip(q, ends)])
    return x + affine(sublayer.f.output, c)


def cross_attend(sublayer, y, states):
    k, v = np.split(affine(sublayer.f.kv, states), 2, axis=1)
    c = np.array([attend(q, k, v) for q in affine(sublayer.f.q, norm(sublayer.norm, y))])
    return y + affine(sublayer.f.output, c)


def feed_forward(sublayer, x):
    z = affine(sublayer.f.first, norm(sublayer.norm, x))
    return x + affine(sublayer.f.second, z.clip(0))


def test_logits_follow_the_equations_for_each_sentence_alone():
    model = transformer()
    logits, _ = model.forward(BATCH, None)
    for row, (source, target) in enumerate(zip(SOURCES, TARGETS)):
        x = with_positions(model.source_words.embedding.weight.value[source])
        for block in model.encoder:
            x = feed_forward(block.feed_forward, self_attend(block.attention, x, causal=False))
        y = with_positions(model.target_words.embedding.weight.value[[1, *target]])
        for block in model.decoder:
            y = self_attend(block.attention, y, causal=True)
            y = cross_attend(block.cross, y, norm(model.encoder_norm, x))
            y = feed_forward(block.feed_forward, y)
        expected = affine(model.output.projection, norm(model.output.norm, y))
        assert_close(logits[: len(y), row], expected)


@pytest.mark.parametrize("t", range(1, 6))
def test_no_output_depends_on_a_later_target_piece(t):
    model, changed = transformer(**EVERY_OPTION), BATCH.target.copy()
    changed[t:] = (changed[t:] + 1) % 6
    before, _ = model.forward(BATCH, make_key(1))
    after, _ = model.forward(BATCH._replace(target=changed), make_key(1))
    assert_close(after[:t], before[:t], 0)
    assert not np.allclose(after[t], before[t])


def test_no_output_depends_on_what_the_padding_holds():
    model, changed = transformer(), np.where(BATCH.source, BATCH.source, 7)
    after, _ = model.forward(BATCH._replace(source=changed), None)
    assert_close(after, model.forward(BATCH, None)[0], 0)


@pytest.fixture(params=[1, 32], ids=["growing", "roomy"])
def first_room(request, monkeypatch):
    monkeypatch.setattr(cache, "FIRST_ROOM", request.param)


def assert_scored_alike(models, found):
    """Each hypothesis has the log-probability that a pass without the cache gives it."""
    assert max(len(hypothesis.ids) for each in found for hypothesis in each) > 4
    for source, each in zip(SOURCES, found):
        scored = log_likelihoods(models, [source] * len(each), [h.ids for h in each])
        assert_close([h.log_probability for h in each], scored, 1e-10)


@pytest.mark.parametrize("recurrent", [[], ["luong"]], ids=["alone", "ensemble"])
def test_searching_with_the_cache_equals_scoring_without_it(first_room, recurrent):
    models = [transformer(), *map(tiny_model, recurrent)]
    search = BeamSearch(models, size=4, length_penalty=2.0, n_best=4)
    found = search.run(SOURCES, LIMITS)
    assert_scored_alike(models, found)
    for source, limit, each in zip(SOURCES, LIMITS, found):
        assert [h.ids for h in search.run([source], [limit])[0]] == [h.ids for h in each]


def test_sampling_with_the_cache_equals_scoring_without_it(first_room):
    models, rngs = [transformer()], [np.random.default_rng(seed) for seed in range(4, 8)]
    assert_scored_alike(models, Sampler(models, temperature=3.0).run(SOURCES, LIMITS, rngs))


def test_reordering_moves_no_key_and_growing_frees_the_columns_of_the_finished():
    model = transformer()
    state = model.start(BATCH.source, BATCH.source_lengths).state
    fewer = model.reorder(state, np.array([3, 3, 0]))
    assert fewer.stored is state.stored
    assert model.make_room(fewer, cache.FIRST_ROOM) is fewer
    grown = model.make_room(fewer, cache.FIRST_ROOM + 1)
    assert grown.of_layer(0).keys.shape[:2] == (2 * cache.FIRST_ROOM, 3)


def test_compiled_kernels_find_the_same_translations(first_room):
    expected = BeamSearch([transformer()], size=4, length_penalty=2.0).run(SOURCES, LIMITS)
    device = get_device("cpu")
    if device.kernels_in_use != "compiled":
        pytest.skip("There is no compiler.")
    with device.active():
        search = BeamSearch([transformer(dtype=np.float32)], size=4, length_penalty=2.0)
        found = search.run(SOURCES, LIMITS)
    assert [best.ids for (best,) in found] == [best.ids for (best,) in expected]
    assert_close([best.score for (best,) in found], [best.score for (best,) in expected], 1e-5)


def test_the_weights_for_alignment_spread_one_unit_over_each_source():
    for source, target, alpha in zip(
        SOURCES, TARGETS, attention([transformer()], SOURCES, TARGETS)
    ):
        assert alpha.shape == (len(target), len(source))
        assert_close(alpha.sum(axis=1), np.ones(len(target)))


def test_heads_that_do_not_divide_the_width_are_refused():
    with pytest.raises(UserError, match="--embed-size 6 cannot be cut into 4 equal heads"):
        Transformer.check(ModelConfig(9, 6, "transformer", embed_size=6))
