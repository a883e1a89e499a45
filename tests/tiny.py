"""Small layers and models with random float64 weights, and slow code to compare them with."""

import numpy as np

from scratchnmt.checking.checks import EVERY_OPTION
from scratchnmt.layers import LSTM, Weights
from scratchnmt.models import Loss, ModelConfig, build_model
from scratchnmt.text.batches import make_batch

FORMS = {
    "luong": {"arch": "luong"},
    "plain": {"arch": "plain"},
    "plain-context": {"arch": "plain", "decoder_input": "context"},
    "bahdanau": {"arch": "bahdanau"},
    "luong-options": {"arch": "luong", **EVERY_OPTION},
    "luong-variants": {"own": {"attention": "scaled-dot", "conv_width": 0, "decoder_layers": 3}},
    "luong-gru": {"own": {"attention": "additive", "cell": "gru", "conv_width": 3}},
    "plain-options": {"arch": "plain", **EVERY_OPTION},
    "bahdanau-options": {"arch": "bahdanau", **EVERY_OPTION},
    "transformer": {
        "arch": "transformer",
        "embed_size": 6,
        "own": {"heads": 2, "feedforward_size": 5, "decoder_layers": 2},
    },
    "transformer-rotary": {
        "arch": "transformer",
        "embed_size": 6,
        "own": {"heads": 1, "feedforward_size": 5, "rotary": True},
    },
    "transformer-options": {
        "arch": "transformer",
        "embed_size": 6,
        "own": {"heads": 3, "feedforward_size": 5},
        **EVERY_OPTION,
    },
}
SOURCES = [[4, 7, 5, 5, 8, 6], [6], [8, 3, 4], [5, 7]]
TARGETS = [[4, 5], [5, 3, 3, 4, 5], [], [3]]


def randomised(layer, seed=0, dtype=np.float64):
    """The layer, with every parameter uniform in +-1."""
    Weights(layer, dtype).initialise(seed, uniform=1.0)
    return layer


def tiny_model(form="luong", seed=0, dtype=np.float64, **changes):
    sizes = {"source_vocab": 9, "target_vocab": 6, "embed_size": 5, "hidden_size": 4}
    config = ModelConfig(**sizes | {"dropout": 0.3} | FORMS[form] | changes)
    return randomised(build_model(config), seed, dtype)


def log_likelihoods(model, sources, targets, bucket=int):
    """One for each row of the batch, including any rows that `bucket` adds."""
    return -Loss(model).forward(make_batch(sources, targets, bucket), None)[0].sum(axis=0)


def assert_close(actual, expected, tolerance=1e-12):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, equal_nan=False)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(z):
    return np.exp(z) / np.exp(z).sum(axis=-1, keepdims=True)


def naive_cell(layer, x, state):
    """One step of an LSTM or a GRU for one sentence, as PyTorch's documentation defines them."""
    from_input = layer.weight_ih.value @ x + layer.bias_ih.value
    from_state = layer.weight_hh.value @ state[0] + layer.bias_hh.value
    if isinstance(layer, LSTM):
        i, f, g, o = np.split(from_input + from_state, 4)
        c = sigmoid(f) * state[1] + sigmoid(i) * np.tanh(g)
        return np.array([sigmoid(o) * np.tanh(c), c])
    (x_r, x_z, x_n), (h_r, h_z, h_n) = np.split(from_input, 3), np.split(from_state, 3)
    z = sigmoid(x_z + h_z)
    return np.array([(1 - z) * np.tanh(x_n + sigmoid(x_r + h_r) * h_n) + z * state[0]])


def naive_sequence(layer, sentence, state=None):
    """The outputs (T, H) and the final state (P, H) of one sentence (T, I)."""
    state = np.zeros((layer.STATES, layer.hidden)) if state is None else state
    outputs = []
    for x in sentence:
        state = naive_cell(layer, x, state)
        outputs.append(state[0])
    return np.array(outputs), state


def naive_bidirectional(layer, sentence):
    right, right_final = naive_sequence(layer.rightward, sentence)
    left, left_final = naive_sequence(layer.leftward, sentence[::-1])
    return np.hstack([right, left[::-1]]), np.hstack([right_final, left_final])


def assert_sentences_match(result, lengths, naive):
    """Each sentence's outputs and final state in a ragged batch equal `naive(row, length)`."""
    outputs, final = result
    for row, length in enumerate(lengths):
        expected_outputs, expected_final = naive(row, length)
        assert_close(outputs[:length, row], expected_outputs)
        assert_close(final[:, row], expected_final)


def assert_attends(layer, queries, states, lengths, score):
    """Each context is the mean of its own sentence's states, weighted by softmax(score)."""
    contexts, (_, cache) = layer.forward(queries, states, lengths)
    for t, row in np.ndindex(queries.shape[:2]):
        sentence = states[: lengths[row], row]
        keys = sentence @ layer.key_projection.weight.value.T
        alpha = softmax(np.array([score(queries[t, row], key) for key in keys]))
        assert_close(cache.alpha[t, row], np.pad(alpha, (0, len(states) - len(alpha))))
        assert_close(contexts[t, row], alpha @ sentence)
