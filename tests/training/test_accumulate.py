"""However a batch is cut into parts, the step is that of the whole batch."""

from types import SimpleNamespace

import numpy as np
import pytest

from scratchnmt.options import Options
from scratchnmt.text.encoded import EncodedPairs, Sentences
from scratchnmt.training.data.epochs import Epoch
from tests import runs

NOISY = {"dropout": 0.3, "embedding_dropout": 0.2, "encoder_dropout": 0.2, "word_dropout": 0.1}
NOISY |= {"batch_size": 0, "batch_tokens": 35, "max_steps": 8, "log_every": 1, "valid_every": 100}


def curve(folder):
    """The loss and the gradient's norm at each step. Adam alone would hide a wrong scale."""
    rows = [row for row in runs.rows(folder) if "loss" in row]
    return np.array([(row["loss"], row["gradient_norm"]) for row in rows])


def train(folder, **changes):
    return curve(runs.train(folder, **NOISY | changes))


@pytest.mark.parametrize(
    ("parts", "flags"),
    [
        (2, {}),
        (3, {"arch": "bahdanau", "loss_per": "token"}),
        (3, {"arch": "plain", "consistency": 1.0}),
        (12, {}),  # more parts than sentences
    ],
)
def test_parts_train_as_the_whole_batch_does(tmp_path, parts, flags):
    whole = train(tmp_path / "whole", **flags)
    assert whole.shape == (8, 2)
    np.testing.assert_allclose(train(tmp_path / "parts", accumulate=parts, **flags), whole, 1e-4)


def test_a_run_resumes_with_another_number_of_parts(tmp_path):
    steady = {"schedule": "plateau"}  # a rate that does not depend on the budget
    whole = train(tmp_path / "whole", **steady)
    train(tmp_path / "parts", **steady, max_steps=3, accumulate=2)
    resumed = train(tmp_path / "parts", **steady, resume=True, accumulate=4)
    np.testing.assert_allclose(resumed, whole, 1e-4)


@pytest.mark.parametrize(("size", "parts"), [(1, 1), (2, 1), (1, 4), (3, 2), (5, 3)])
def test_each_sentence_is_in_one_share_and_the_shares_are_even(size, parts):
    lengths = [1 + n % 3 for n in range(11)]
    sentences = Sentences(np.repeat(np.arange(4, 15), lengths), np.cumsum([0, *lengths]))
    options = Options(batch_size=11, accumulate=parts)
    epoch = Epoch(EncodedPairs(sentences, sentences), None, options, 0)
    seen, sizes = [], []
    for rank in range(size):
        for batch, first_row in epoch.shares(0, SimpleNamespace(rank=rank, size=size), int):
            assert first_row == len(seen)
            seen += (batch.source[0] - 4).tolist()
            sizes.append(len(batch.source_lengths))
    assert seen == epoch.batches[0].tolist()
    assert len(sizes) == min(11, size * parts)
    assert max(sizes) - min(sizes) <= 1
