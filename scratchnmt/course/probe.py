"""Runs a student's `NMT` and records what goes into and comes out of each of its layers.

    python probe.py REQUEST.json RECORDING.json

`check-course` starts this script in the assignment's folder, with the student's Python. So it may
use PyTorch but nothing of scratchnmt, it must run on Python 3.8, and nothing imports it. It judges
nothing: see recording.py for what it writes.
"""

from __future__ import annotations

import inspect
import json
import os
import random
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import torch
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

FOLDER = os.getcwd()


class Words:
    """Stands in for the course's `VocabEntry`, whose module downloads data when it is imported."""

    def __init__(self, size: int) -> None:
        words = ["<pad>", "<s>", "</s>", "<unk>", *(f"w{i}" for i in range(4, size))]
        self.id2word = dict(enumerate(words))
        self.word2id = {word: i for i, word in enumerate(words)}
        self.unk_id = self.word2id["<unk>"]

    def __len__(self) -> int:
        return len(self.word2id)

    def __contains__(self, word: str) -> bool:
        return word in self.word2id

    def __getitem__(self, word: str) -> int:
        return self.word2id.get(word, self.unk_id)

    def words2indices(self, words: list[Any]) -> list[Any]:
        return [self.words2indices(w) if isinstance(w, list) else self[w] for w in words]

    def indices2words(self, ids: list[int]) -> list[str]:
        return [self.id2word[i] for i in ids]

    def to_input_tensor(self, sents: list[list[str]], device: Any = None) -> Any:
        rows = [torch.tensor(ids, device=device) for ids in self.words2indices(sents)]
        return torch.nn.utils.rnn.pad_sequence(rows)


def tensors(tree: Any) -> Iterator[Any]:
    """The tensors and packed sequences within nested tuples and lists."""
    if isinstance(tree, (torch.Tensor, PackedSequence)):
        yield tree
    elif isinstance(tree, (tuple, list)):
        for item in tree:
            yield from tensors(item)


def numbers(x: Any) -> Any:
    return (pad_packed_sequence(x)[0] if isinstance(x, PackedSequence) else x).tolist()


def graph_node(x: Any) -> Any:
    return (x.data if isinstance(x, PackedSequence) else x).grad_fn


def place(frames: Any) -> str:
    """The last of the frames that lies in one of the student's files."""
    own = [f for f in frames if os.path.dirname(f.filename) == FOLDER]
    return f"{os.path.basename(own[-1].filename)}, line {own[-1].lineno}" if own else ""


def here() -> str:
    return place(traceback.extract_stack())


def described(error: BaseException) -> str:
    where = place(traceback.extract_tb(error.__traceback__))
    message = f"{type(error).__name__}: {error}"
    return f"{where}: {message}" if where else message


class Recorder:
    def __init__(self) -> None:
        self.calls: list[dict[str, Any]] = []
        self.makers: dict[Any, str] = {}  # the name of what made each node of autograd's graph
        self.removes_mask = self.had_no_mask = False

    def sources(self, x: Any) -> list[str]:
        """The watched functions to which a gradient at x would flow next."""
        found, seen, waiting = set(), set(), [graph_node(x)]
        while waiting:
            node = waiting.pop()
            if node in self.makers:
                found.add(self.makers[node])
            elif node is not None and node not in seen:
                seen.add(node)
                waiting += [earlier for earlier, _ in node.next_functions]
        return sorted(found)

    def add(self, name: str, inputs: list[Any], where: str) -> dict[str, Any]:
        call = {
            "name": name,
            "place": where,
            "inputs": [numbers(x) for x in inputs],
            "sources": [self.sources(x) for x in inputs],
            "outputs": [],
        }
        self.calls.append(call)
        return call

    def watch(self, owner: Any, attribute: str, name: str, is_method: bool = False) -> None:
        """Record each call. Of a method of `NMT`, only the results are kept."""
        function = getattr(owner, attribute)

        def watched(*args: Any, **kwargs: Any) -> Any:
            inputs = list(tensors([args, kwargs.get("input"), kwargs.get("hx")]))
            call = self.add(name, [], "") if is_method else self.add(name, inputs, here())
            result = function(*args, **kwargs)
            call["outputs"] = [numbers(x) for x in tensors(result)]
            if not is_method:
                self.makers.update({graph_node(x): name for x in tensors(result) if graph_node(x)})
            return result

        setattr(owner, attribute, watched)

    def watch_mask(self, model: Any) -> None:
        """Note whether `step` is given a mask, and take it away in the trial that has none."""
        step = model.step

        def watched(*args: Any, **kwargs: Any) -> Any:
            given = inspect.signature(step).bind(*args, **kwargs)
            given.apply_defaults()
            if "enc_masks" in given.arguments:
                self.had_no_mask |= given.arguments["enc_masks"] is None
                if self.removes_mask:
                    given.arguments["enc_masks"] = None
            return step(*given.args, **given.kwargs)

        model.step = watched

    def watch_squeeze(self, owner: Any) -> None:
        """Record each `squeeze` that names no axis and removes more than one."""
        squeeze: Callable[..., Any] = owner.squeeze

        def watched(input: Any, *args: Any, **kwargs: Any) -> Any:
            if not args and not kwargs and list(input.shape).count(1) > 1:
                self.add("squeeze", [], here())
            return squeeze(input, *args, **kwargs)

        owner.squeeze = watched


def build(request: dict[str, Any], recorder: Recorder) -> Any:
    """The student's model, with random weights that are the same on every machine."""
    for owner in torch, torch.Tensor:  # F.softmax and nn.Softmax end in the tensor's method
        recorder.watch(owner, "softmax", "softmax")
        recorder.watch(owner, "log_softmax", "log_softmax")
        recorder.watch_squeeze(owner)
    sys.path[0] = FOLDER
    from nmt_model import NMT

    vocab = SimpleNamespace(src=Words(request["source_vocab"]), tgt=Words(request["target_vocab"]))
    model = NMT(vocab=vocab, **request["arguments"])
    for name, parameter in model.named_parameters():
        draw = random.Random(name).uniform
        values = [draw(-0.8, 0.8) for _ in range(parameter.numel())]
        parameter.data.copy_(torch.tensor(values).view_as(parameter))
        if name.startswith("model_embeddings."):
            parameter.data[0] = 0  # <pad>, as `padding_idx` leaves it
    for name, module in model.named_modules():
        if name in request["layers"]:
            recorder.watch(module, "forward", name)
    if hasattr(model, "step"):
        recorder.watch_mask(model)
    for name in "encode", "step":
        if hasattr(model, name):
            recorder.watch(model, name, name, is_method=True)
    return model


def run(
    model: Any, trial: dict[str, Any], request: dict[str, Any], recorder: Recorder
) -> dict[str, Any]:
    recorder.calls, recorder.had_no_mask, recorder.removes_mask = [], False, trial["unmasked"]
    result: dict[str, Any] = {"calls": recorder.calls}
    source, target = Words(request["source_vocab"]), Words(request["target_vocab"])
    model.train(trial["training"])
    try:
        scores = model(
            [source.indices2words(ids) for ids in trial["sources"]],
            [target.indices2words([1, *ids, 2]) for ids in trial["targets"]],
        )
        result["scores"] = scores.tolist()
        if trial["backward"] and scores.requires_grad:
            (-scores.mean()).backward()
            reached = ((n, p.grad) for n, p in model.named_parameters() if p.grad is not None)
            result["gradients"] = {name: gradient.tolist() for name, gradient in reached}
    except (Exception, SystemExit) as error:
        result["error"] = described(error)
    result["had_no_mask"] = recorder.had_no_mask
    return result


def record(request: dict[str, Any]) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    recorder = Recorder()
    try:
        model = build(request, recorder)
    except (Exception, SystemExit) as error:
        return {"error": described(error)}
    return {
        "weights": {name: parameter.tolist() for name, parameter in model.named_parameters()},
        "padding": {
            n: m.padding_idx for n, m in model.named_modules() if hasattr(m, "padding_idx")
        },
        "runs": [run(model, trial, request, recorder) for trial in request["trials"]],
    }


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as file:
        recording = record(json.load(file))
    with open(sys.argv[2], "w", encoding="utf-8") as file:
        json.dump(recording, file)
