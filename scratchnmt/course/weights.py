"""A `state_dict` of the CS224N assignment as a `luong` model, and as an oracle for other code."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from scratchnmt.backend import CPU, Array
from scratchnmt.course.names import COURSE_NAMES
from scratchnmt.errors import UserError
from scratchnmt.layers import Weights
from scratchnmt.models import EncoderDecoder, Loss, ModelConfig, build_model
from scratchnmt.options import Options, check_values
from scratchnmt.text.batches import make_batch
from scratchnmt.text.ids import UNK

SOURCE, TARGET = "model_embeddings.source.weight", "model_embeddings.target.weight"
W_H, W_U = "h_projection.weight", "combined_output_projection.weight"


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def course_config(tensors: Mapping[str, Array], origin: str) -> ModelConfig:
    """The model that has these tensors' names, with the sizes that three of them give."""
    missing = [name for name in COURSE_NAMES if name not in tensors]
    extra = sorted(tensors.keys() - COURSE_NAMES.keys())
    if missing or extra:
        faults = [f"{verb} {listed(n)}" for verb, n in [("lacks", missing), ("has", extra)] if n]
        raise UserError(
            f"{origin} is not the course's model: it {', and it '.join(faults)}.\n"
            "It must be the state_dict of the assignment's NMT, with the convolution and with no "
            "bias in a projection."
        )
    for name in SOURCE, TARGET, W_H:
        if tensors[name].ndim != 2 or not tensors[name].size:
            raise UserError(
                f"{origin}: {name} has the shape {tensors[name].shape}, not a matrix's."
            )
    sizes = {"embed_size": tensors[SOURCE].shape[1], "hidden_size": len(tensors[W_H])}
    try:
        check_values(sizes)
    except ValueError as error:
        raise UserError(f"{origin}: {error}") from None
    return ModelConfig(len(tensors[SOURCE]), len(tensors[TARGET]), dropout=Options.dropout, **sizes)


def from_course(
    tensors: Mapping[str, Array], hidden_first: bool, origin: str, dtype: DTypeLike = np.float32
) -> tuple[EncoderDecoder, Weights]:
    """A model on the CPU that holds the tensors. `origin` names them in a complaint."""
    config = course_config(tensors, origin)
    model, ours = build_model(config), {}
    parameters = model.parameters()
    for name, our_name in COURSE_NAMES.items():
        tensor, shape = tensors[name], parameters[our_name].value.shape
        if tensor.shape != shape:
            raise UserError(
                f"{origin}: {name} has the shape {tensor.shape}, but the course's model with "
                f"e = {config.embed_size} and h = {config.hidden_size} needs {shape}. "
                "Check that layer's sizes in NMT.__init__."
            )
        if tensor.dtype.kind != "f":
            raise UserError(f"{origin}: {name} holds {tensor.dtype}. Save it as float32.")
        if not np.abs(tensor).max() <= np.finfo(dtype).max:
            raise UserError(f"{origin}: {name} holds inf or nan. Use weights from an earlier step.")
        if hidden_first and name == W_U:
            tensor = np.roll(tensor, -config.hidden_size, axis=1)  # (9) from [h; a] to [a; h]
        ours[our_name] = tensor
    with CPU.active():
        weights = Weights(model, dtype)
    weights.load(ours)
    return model, weights


def to_course(ours: Mapping[str, Array], hidden_first: bool) -> dict[str, Array]:
    """Weights or gradients under the course's names."""
    tensors = {name: ours[our_name] for name, our_name in COURSE_NAMES.items()}
    if hidden_first:
        tensors[W_U] = np.roll(tensors[W_U], len(tensors[W_U]), axis=1)  # (9) to [h; a]
    return tensors


class Answer(NamedTuple):
    log_likelihoods: Array  # (B,) what the course's `NMT.forward` returns
    gradients: dict[str, Array]  # of minus their mean, under the course's names


def oracle(
    state_dict: Mapping[str, Any],
    sources: Sequence[Sequence[int]],
    targets: Sequence[Sequence[int]],
    hidden_first: bool = False,
) -> Answer:
    """What the course's model should compute for a batch, in float64 and without dropout.

    `state_dict` holds arrays, or PyTorch tensors on the CPU. Sentences are lists of ids, without
    <s>, </s> or padding. Set `hidden_first` if the weights are for [h; a] in equation (9).
    """
    tensors = {name: np.asarray(tensor) for name, tensor in state_dict.items()}
    model, weights = from_course(tensors, hidden_first, "state_dict", np.float64)
    if not 0 < len(sources) == len(targets) or not all(map(len, sources)):
        raise UserError("Give one target for each source, and at least one id in each source.")
    for side, sentences, table in ("source", sources, SOURCE), ("target", targets, TARGET):
        size = len(tensors[table])
        if wrong := [i for ids in sentences for i in ids if not UNK <= i < size]:
            raise UserError(
                f"A {side} has the id {wrong[0]}. Ids run from {UNK} to {size - 1}: "
                "leave out <pad>, <s> and </s>."
            )
    with CPU.active():
        loss = Loss(model)
        losses, cache = loss.forward(make_batch(sources, targets), None)
        loss.backward(np.full_like(losses, 1 / len(sources)), cache)
    return Answer(-losses.sum(axis=0), to_course(weights.split(weights.grads), hidden_first))
