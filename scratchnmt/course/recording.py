"""Running probe.py on a student's folder, and reading what it saw."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.course.limited import run_limited
from scratchnmt.errors import UserError
from scratchnmt.models import ModelConfig

CONFIG = ModelConfig(source_vocab=11, target_vocab=9, embed_size=6, hidden_size=7, dropout=0.25)
"""No two axes have the same length, here or in the batches, so that none can pass for another."""

SOURCE, TARGET = "model_embeddings.source", "model_embeddings.target"
CONV, KEYS = "post_embed_cnn", "att_projection"
COMBINE, VOCAB = "combined_output_projection", "target_vocab_projection"
LAYERS = {
    **{SOURCE: 1, CONV: 1, "encoder": 1, "h_projection": 3, "c_projection": 4},
    **{TARGET: 5, "decoder": 5, KEYS: 6, COMBINE: 10, VOCAB: 12},
}
"""The course's layers in the order of their use, each with its equation."""

RESULTS = {"encode": 3, "step": 4}
"""How many tensors each returns: enc_hiddens, h and c; and h, c, O_t and e_t."""


class WrongPython(UserError):
    """No model can be run at all, which is no student's fault."""


class Trial(NamedTuple):
    name: str
    sources: list[list[int]]  # the longest first, as packing requires
    targets: list[list[int]]
    training: bool = False
    backward: bool = False
    unmasked: bool = False  # `step` is given None for `enc_masks`, as in the course's beam search

    @property
    def steps(self) -> int:
        """Of the decoder."""
        return max(map(len, self.targets)) + 1


BATCH = [[4, 7, 5, 10, 8], [6, 9, 4], [8, 5]], [[4, 8], [5, 7, 6], [8]]
TRIALS = [
    Trial("a ragged batch", *BATCH, backward=True),
    Trial("a second evaluation", *BATCH),
    Trial("a batch of one", BATCH[0][:1], BATCH[1][1:2]),
    Trial("training mode", *BATCH, training=True),
    Trial("a step without a mask", BATCH[0][:1], BATCH[1][1:2], unmasked=True),
]


class Seen(NamedTuple):
    """A tensor of the student's, or None if it never came, and the line that used or made it."""

    value: Array | None = None
    place: str = ""

    def otherwise(self, other: "Seen") -> "Seen":
        return other if self.value is None else self


@dataclass(frozen=True)
class Call:
    """One call of a layer, of a softmax, of a bare `squeeze`, or of `encode` or `step`."""

    name: str
    place: str
    inputs: list[Any]  # its tensors, in order, as nested lists
    sources: list[list[str]]  # for each input, the calls that its gradient would reach first
    outputs: list[Any]  # empty if it raised an error

    def input(self, index: int = 0) -> Seen:
        return self.pick(self.inputs, index)

    def output(self, index: int = 0) -> Seen:
        return self.pick(self.outputs, index)

    def pick(self, tensors: list[Any], index: int) -> Seen:
        return Seen(np.array(tensors[index], float), self.place) if index < len(tensors) else Seen()


class Run(NamedTuple):
    """What the model did in one trial."""

    trial: Trial
    calls: list[Call]  # in the order in which they began
    scores: Array | None
    gradients: dict[str, Array]
    error: str
    had_no_mask: bool  # whether `step` was given None for `enc_masks`

    def named(self, name: str) -> list[Call]:
        return [call for call in self.calls if call.name == name]

    def call(self, name: str, index: int = 0) -> Call:
        """A call by its name and its turn, or an empty one if there was none."""
        found = self.named(name)
        return found[index] if index < len(found) else Call(name, "", [], [], [])

    def returned(self, method: str, index: int = 0) -> Call:
        """A call of `encode` or `step`, or an empty one if its results are not the course's."""
        call = self.call(method, index)
        return call if len(call.outputs) == RESULTS[method] else replace(call, outputs=[])

    def attention_softmax(self, step: int) -> Call:
        """The softmax between a step's LSTM and its combined output."""
        turn, inside = -1, []
        for call in self.calls:
            turn += call.name == "decoder"
            if turn == step and call.name == COMBINE:
                break
            if turn == step:
                inside.append(call)
        return self._replace(calls=inside).call("softmax")


class Recording(NamedTuple):
    weights: dict[str, Array]
    runs: list[Run]  # one for each of TRIALS
    padding: dict[str, int | None]  # the `padding_idx` of each layer that has that option


def arrays(lists: dict[str, Any]) -> dict[str, Array]:
    return {name: np.array(values, float) for name, values in lists.items()}


def parse(reply: dict[str, Any]) -> Recording:
    runs = [
        Run(
            trial,
            [Call(**call) for call in run["calls"]],
            np.array(run["scores"], float) if "scores" in run else None,
            arrays(run.get("gradients", {})),
            run.get("error", ""),
            run["had_no_mask"],
        )
        for trial, run in zip(TRIALS, reply["runs"], strict=True)
    ]
    return Recording(arrays(reply["weights"]), runs, reply["padding"])


def find_python(named: str | None) -> str:
    """The one named, or this one if it has PyTorch, or else that of the active environment."""
    if named is None:
        return sys.executable if find_spec("torch") else shutil.which("python") or sys.executable
    found = shutil.which(os.path.expanduser(named))
    if found is None:
        raise WrongPython(f"There is no program {named}. Give --python the path of a Python.")
    return os.path.abspath(found)  # not resolved: a virtual environment's Python is a link


def run_probe(folder: Path, python: str | None, seconds: float) -> dict[str, Any]:
    """The probe's reply for the `nmt_model.py` in a folder."""
    if not (folder / "nmt_model.py").is_file():
        raise UserError(f"There is no {folder / 'nmt_model.py'}. Name the assignment's folder.")
    python = find_python(python)
    sizes = {"embed_size": CONFIG.embed_size, "hidden_size": CONFIG.hidden_size}
    request = {
        "arguments": sizes | {"dropout_rate": CONFIG.dropout},
        "source_vocab": CONFIG.source_vocab,
        "target_vocab": CONFIG.target_vocab,
        "layers": list(LAYERS),
        "trials": [trial._asdict() for trial in TRIALS],
    }
    with tempfile.TemporaryDirectory() as scratch:
        asked, answered = Path(scratch, "request.json"), Path(scratch, "recording.json")
        asked.write_text(json.dumps(request), encoding="utf-8")
        with Path(scratch, "errors").open("w+b") as errors:
            status = run_limited(
                [python, "-B", Path(__file__).with_name("probe.py"), asked, answered],
                seconds,
                cwd=folder,
                env={"CUDA_VISIBLE_DEVICES": "", "PYTHONUTF8": "1"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
            )
            errors.seek(max(0, errors.seek(0, os.SEEK_END) - 4096))
            last_words = errors.read().decode("utf-8", "replace")
        if status is None:
            raise UserError(
                f"The model in {folder.absolute()} did not finish within {seconds:g} seconds. "
                "Look for an endless loop, or raise --time-limit."
            )
        if not answered.exists():
            raise why_no_reply(python, status, last_words)
        reply: dict[str, Any] = json.loads(answered.read_text(encoding="utf-8"))
    if "error" in reply:
        raise UserError(f"Cannot build the model in {folder.absolute()}: {reply['error']}")
    return reply


def why_no_reply(python: str, status: int, errors: str) -> UserError:
    last_line = errors.strip().rpartition("\n")[2]
    if "No module named 'torch'" in last_line:
        return WrongPython(
            f"{python} has no PyTorch. Activate the assignment's environment, "
            "or name its Python with --python."
        )
    return UserError(f"{python} stopped with status {status} before it had a result. {last_line}")
