"""`train`, `translate` and `score` with `--device gpu`, from files to files."""

import json
import logging
import signal
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.limits import outcome
from scratchnmt.backend.cuda.graphs import Replayed
from scratchnmt.commands import main
from scratchnmt.decoding.stepper import Stepper
from scratchnmt.options import OPTIONS, flag
from scratchnmt.training import loss_scale, selfcheck
from scratchnmt.training.loop import Trainer
from scratchnmt.training.step import Step
from tests.backend.emulator import memory

TINY = {
    "preset": "course",
    "kernels": "numpy",
    "tokenizer": "word",
    "embed_size": 6,
    "hidden_size": 5,
    "batch_size": 4,
    "lr": 0.03,
    "max_steps": 8,
    "valid_every": 4,
    "log_every": 2,
    "beam_size": 2,
    "max_length": 4,
}
REGULARISED = {
    "layer_norm": True,
    "tie_embeddings": True,
    "scale_embeddings": True,
    "init_range": 0,
    "dropout": 0.2,
    "embedding_dropout": 0.1,
    "encoder_dropout": 0.1,
    "word_dropout": 0.1,
    "label_smoothing": 0.1,
    "consistency": 1.5,
    "weight_decay": 0.1,
    "averaging": 0.9,
    "accumulate": 2,
    "schedule": "linear",
    "warmup": 0.2,
}
RECIPES = {
    "course": {},
    "luong": REGULARISED | {"encoder_layers": 2, "select_by": "bleu", "seed": 2**32 - 1},
    "bahdanau": REGULARISED | {"arch": "bahdanau", "encoder_layers": 2, "clip_norm": 0},
    "plain": REGULARISED | {"arch": "plain", "decoder_input": "context", "joint_vocab": True},
    "adadelta": {"arch": "plain", "optimizer": "adadelta", "lr": 1, "averaging": 0.5},
    "tokens": {"batch_size": 0, "batch_tokens": 30, "loss_per": "token", "accumulate": 3},
    "sampled": {"tokenizer": "bpe", "vocab_size": 300, "subword_sampling": 0.3, "max_steps": 6},
    "choices": {"attention": "additive", "cell": "gru", "decoder_layers": 2, "conv_width": 3},
    "transformer": {"arch": "transformer", "heads": 2, "feedforward_size": 7, "dropout": 0.1},
    "searching": {"arch": "plain", "no_repeat_ngram": 2, "tune_search": True, "max_steps": 4},
    "rewound": {"arch": "plain", "lr": 1, "valid_every": 2},
}
EMULATED = "luong", "adadelta", "tokens", "searching", "rewound"
ADAPTED = {"lora": 2, "init_from": "first", "max_steps": 2}
ON_THE_HOST = {
    *("source_vocab_size", "max_train_length", "max_epochs", "max_minutes", "save_every"),
    *("length_penalty", "copy_words", "join_pairs", "patience", "raw"),
}


def test_the_recipes_try_every_option_that_reaches_the_device():
    assert ON_THE_HOST.union(TINY, ADAPTED, *RECIPES.values()) >= OPTIONS.keys()


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    """Synthetic pairs, each a few letters and their reversal, in the working directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("scratchnmt"), "handlers", [])
    rng = np.random.default_rng(0)
    for split, count in ("train", 20), ("dev", 3):
        lines = [" ".join(rng.choice(list("abcdef"), rng.integers(2, 6))) for _ in range(count)]
        (tmp_path / f"{split}.xx").write_text("\n".join(lines))
        (tmp_path / f"{split}.yy").write_text("\n".join(line[::-1].upper() for line in lines))


@pytest.fixture(autouse=True)
def trusted_card(monkeypatch):
    """The first run's check takes time, and has its own tests."""
    monkeypatch.setattr(selfcheck, "fault_of_card", lambda card, trial: None)


def run(*words, status=0):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def train(out, device, status=0, **changes):
    words = ["--train", "train.xx", "train.yy", "--dev", "dev.xx", "dev.yy", "--out", out]
    for name, value in (TINY | {"device": device, "precision": "fp32"} | changes).items():
        words.append(flag(name) if value is True else f"{flag(name)}={value}")
    return run("train", *words, status=status)


def figures(folder):
    with open(f"{folder}/metrics.jsonl") as file:
        rows = list(map(json.loads, file))
    names = "step", "lr", "loss", "gradient_norm", "dev_perplexity"
    return [row[name] for row in rows for name in names if name in row]


@pytest.mark.parametrize("recipe", RECIPES)
def test_training_follows_the_cpu(gpu, recipe, monkeypatch, request):
    if recipe not in EMULATED and not request.node.get_closest_marker("gpu"):
        pytest.skip("The emulator is slow, so only a card tries every recipe.")
    recorded, capture, untraced = [], Replayed.capture, []
    monkeypatch.setattr(Replayed, "capture", lambda self: recorded.append(1) or capture(self))
    monkeypatch.setattr("scratchnmt.backend.fusion.device.reason", untraced.append)
    messages = train("on-gpu", "gpu", **RECIPES[recipe]).stderr
    assert "graphs on" in messages and "without CUDA graphs" not in messages
    assert len(recorded) >= 3 and not untraced  # both halves of a step, and a search
    assert recipe != "rewound" or "back to step" in messages
    train("on-cpu", "cpu", **RECIPES[recipe])
    np.testing.assert_allclose(figures("on-gpu"), figures("on-cpu"), rtol=2e-3, equal_nan=False)


@pytest.mark.parametrize("trained_on", ["cpu", "gpu"])
def test_a_model_serves_and_resumes_on_either_device(gpu, trained_on):
    train("model", trained_on)
    scores, translations = [], []
    for device in "cpu", "gpu":
        where = "--device", device, "--precision", "fp32"
        scores.append(run("score", "model", "dev.xx", "dev.yy", *where).stdout.split())
        translations.append(
            run("translate", "model", "-i", "dev.xx", "--alignments", *where).stdout
        )
    assert translations[0] == translations[1] and translations[0].count("\n") == 3
    np.testing.assert_allclose(*np.array(scores, float), rtol=1e-4, equal_nan=False)
    fastest = run("score", "model", "dev.xx", "dev.yy").stdout.split()
    np.testing.assert_allclose(np.array(fastest, float), np.array(scores[0], float), rtol=2e-2)

    other = "gpu" if trained_on == "cpu" else "cpu"
    assert f"on {other}" in train("model", other, resume=True, max_steps=12).stderr
    train("unbroken", "cpu", max_steps=12)
    np.testing.assert_allclose(figures("model"), figures("unbroken"), rtol=2e-3, equal_nan=False)


@pytest.mark.parametrize(
    ("recipe", "precision"),
    [("luong", "bf16"), ("adadelta", "tf32"), ("rewound", "fp32"), ("course", "fp16")],
)
def test_an_interrupted_run_resumes_exactly(open_gpu, recipe, precision, monkeypatch):
    options = RECIPES[recipe] | {"precision": open_gpu(precision).precision}
    monkeypatch.setattr(loss_scale, "FIRST_SCALE", 2.0**19)  # it falls, rises and falls again
    monkeypatch.setattr(loss_scale, "PATIENCE", 2)
    assert "not finite" not in train("unbroken", "gpu", **options).stderr
    step = Trainer.train_step

    def interrupted(trainer):
        step(trainer)
        if trainer.progress.step == 5:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Trainer, "train_step", interrupted)
    train("broken", "gpu", status=130, **options)
    train("broken", "gpu", resume=True, **options)
    assert outcome(Path("broken")) == outcome(Path("unbroken"))


def test_fine_tuning_with_adapters(gpu):
    train("first", "cpu", **RECIPES["transformer"])
    for device in "cpu", "gpu":
        train(device, device, **ADAPTED)
    np.testing.assert_allclose(figures("gpu"), figures("cpu"), rtol=2e-3, equal_nan=False)


def test_fine_tuning(gpu):
    train("first", "cpu")
    for device in "cpu", "gpu":
        train(device, device, init_from="first", max_steps=3)
    np.testing.assert_allclose(figures("gpu"), figures("cpu"), rtol=2e-3, equal_nan=False)


def test_profiling(gpu):
    assert "decoder" in train("unused", "gpu", profile=True, arch="plain").stdout


def test_running_out_of_memory_says_what_to_lower(install_emulator, monkeypatch):
    install_emulator()
    train("model", "cpu")

    def fill_the_card_before(owner, name):
        original = getattr(owner, name)

        def method(*args):
            monkeypatch.setattr(memory.MemoryPool, "largest", 200)
            return original(*args)

        monkeypatch.setattr(owner, name, method)

    fill_the_card_before(Step, "gradient")
    assert "Out of memory. Lower --batch-tokens" in train("large", "gpu", status=1).stderr
    monkeypatch.setattr(memory.MemoryPool, "largest", np.inf)
    fill_the_card_before(Stepper, "make_room")
    result = run("translate", "model", "-i", "dev.xx", "--device", "gpu", status=1)
    assert "Out of memory. Lower --batch-size" in result.stderr
