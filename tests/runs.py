"""A synthetic corpus of number words, models trained on it in seconds, and the command line."""

import json
import random
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest
from click.testing import CliRunner

import scratchnmt
from scratchnmt.commands import main
from scratchnmt.options import flag

WORDS = {
    "de": ["null", "eins", "zwei", "drei", "vier", "fünf"],
    "en": ["zero", "one", "two", "three", "four", "five"],
    "zh": list("零一二三四五"),
}
TINY = {
    "preset": "course",
    "device": "cpu",
    "kernels": "numpy",  # tracing a batch of so small a model takes longer than computing it
    "embed_size": 8,
    "hidden_size": 8,
    "init_range": 0.0,
    "dropout": 0.1,
    "tokenizer": "word",
    "vocab_size": 600,
    "batch_size": 24,
    "lr": 0.02,
    "schedule": "linear",
    "select_by": "perplexity",
    "max_steps": 24,
    "valid_every": 6,
    "log_every": 4,
    "beam_size": 3,
    "max_length": 8,
}
FLUENT = {
    "embed_size": 24,
    "hidden_size": 24,
    "scale_embeddings": True,
    "layer_norm": True,
    "dropout": 0.0,
    "lr": 0.01,
    "warmup": 0.1,
    "max_steps": 200,
    "valid_every": 100,
}
PROGRAM = [sys.executable, "-m", "scratchnmt"]
needs_signals = pytest.mark.skipif(
    sys.platform == "win32",
    reason="On Windows, one process cannot send another a signal to handle.",
)


def write_corpus(folder, seed=0):
    """train, dev and test in three languages. A line is two to four digits, spelt out."""
    folder.mkdir(exist_ok=True)
    rng = random.Random(seed)
    for split, size in ("train", 200), ("dev", 10), ("test", 10):
        lines = [rng.sample(range(6), rng.randint(2, 4)) for _ in range(size)]
        for language, words in WORDS.items():
            space = "" if language == "zh" else " "
            text = "".join(space.join(words[digit] for digit in line) + "\n" for line in lines)
            (folder / f"{split}.{language}").write_text(text, "utf-8")
    return folder


@cache
def scratch():
    return tempfile.TemporaryDirectory()  # cached, and so removed when the process ends


@cache
def corpus():
    """Shared by all tests: change a copy."""
    return write_corpus(Path(scratch().name, "corpus"))


def settings(**changes):
    return {"data": str(corpus()), "pair": "de-en"} | TINY | changes


def train(out, **changes):
    return scratchnmt.train(**settings(out=out, **changes))


@cache
def trained(**changes):
    """Shared by all tests: change a copy."""
    return train(tempfile.mkdtemp(dir=scratch().name), **changes)


def fluent(**changes):
    """A model that has learnt the corpus."""
    return trained(**FLUENT | changes)


def as_flags(values):
    words = [
        [flag(k)] if v is True else [flag(k), str(v)] for k, v in values.items() if v is not None
    ]
    return [word for pair in words for word in pair]


def command(*words, text=None):
    """Run a command in this process. Any exception that would be a traceback is raised."""
    return CliRunner().invoke(main, list(map(str, words)), text, catch_exceptions=False)


def refusal(*words, text=None):
    """The message of a command that must fail."""
    result = command(*words, text=text)
    assert result.exit_code != 0 and result.stdout == ""
    message = result.stderr[result.stderr.index("Error: ") :]
    assert len(message.splitlines()) <= 2
    return message


def rows(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
