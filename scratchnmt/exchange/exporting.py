"""From a model folder to the files that transformers or CTranslate2 loads."""

import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from safetensors.numpy import save

from scratchnmt.backend import CPU
from scratchnmt.errors import UserError
from scratchnmt.exchange.ctranslate2 import write_ctranslate2
from scratchnmt.exchange.importing import FAMILIES
from scratchnmt.models import Transformer
from scratchnmt.storage.files import saving, with_retries
from scratchnmt.storage.folder import Metadata, read_metadata, read_model
from scratchnmt.storage.layout import WEIGHTS, is_model_folder
from scratchnmt.storage.packed import is_int8
from scratchnmt.text.published import PublishedTokenizer

TARGETS = {"transformers": ("marian", "t5"), "ctranslate2": ("transformer", "marian", "t5")}
"""The architectures that each library has."""
RIVALS = "tokenizer.json", "added_tokens.json", "shared_vocabulary.json", "shared_vocabulary.txt"
"""Files of an earlier model in --out, which a library would read in place of the new vocabulary."""
MADE_HERE = "exported by scratchnmt"


def export_model(place: Path, to: str, out: Path, overwrite: bool = False) -> Metadata:
    """Write the folder `out`. No file in it changes until all the new ones are whole."""
    place, out = place.expanduser(), out.expanduser()
    metadata = read_metadata(place)
    refuse_misfit(place, metadata, to)
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file. Name a folder with --out.")
    if is_model_folder(out):
        raise UserError(f"{out} holds a scratchnmt model. Choose another --out.")
    if not overwrite and out.exists() and any(out.iterdir()):
        raise UserError(f"{out} is not empty. Choose another --out, or add --overwrite.")
    with CPU.active():
        _, model, weights = read_model(place)
    assert isinstance(model, Transformer)
    with saving(out):
        out.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(".partial", ".", out) as workspace:
            draft = Path(workspace)
            if to == "ctranslate2":
                write_ctranslate2(draft, model, metadata, is_int8(place))
            else:
                write_transformers(draft, weights.split(weights.values), metadata)
            if not (card := out / "README.md").exists() or MADE_HERE.encode() in card.read_bytes():
                (draft / card.name).write_text(model_card(metadata, to), encoding="utf-8")
            for name in RIVALS:
                (out / name).unlink(missing_ok=True)
            for file in sorted(draft.iterdir()):
                with_retries(os.replace, file, out / file.name)
    return metadata


def refuse_misfit(place: Path, metadata: Metadata, to: str) -> None:
    if (arch := metadata.model.arch) not in TARGETS[to]:
        others = [f" Use --to {other}." for other in TARGETS if arch in TARGETS[other]]
        raise UserError(
            f"{place} is --arch {arch}, and {to} takes only {', '.join(TARGETS[to])}."
            + "".join(others)
        )
    if to == "transformers" and not isinstance(metadata.source, PublishedTokenizer):
        raise UserError(
            f"{place} has vocabularies that transformers cannot read. Use --to ctranslate2, or "
            "fine-tune an imported model."
        )


def write_transformers(folder: Path, ours: dict[str, np.ndarray], metadata: Metadata) -> None:
    tensors, files = FAMILIES[metadata.model.arch].write(metadata, ours)
    search = metadata.search
    files["generation_config.json"] |= {"num_beams": search.beam_size, "max_length": 512}
    if search.beam_size > 1:
        files["generation_config.json"]["length_penalty"] = search.length_penalty
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    files[WEIGHTS] = save(contiguous, {"format": "pt"})
    for name, content in files.items():
        data = content if isinstance(content, bytes) else json.dumps(content, indent=2).encode()
        (folder / name).write_bytes(data)


def losses(metadata: Metadata) -> list[str]:
    """What a user of the exported model has to do, or to do without."""
    notes = [
        "The model gets text as it is: without kept spans for URLs, tags, placeholders and "
        "numbers, and without glossaries, sentence splitting or doubts."
    ]
    if prefix := getattr(metadata.source, "prefix", None):
        notes.append(f"Put {json.dumps(prefix, ensure_ascii=False)} before each source.")
    return notes


def model_card(metadata: Metadata, to: str) -> str:
    """A README whose header keeps the licence of the model that this one came from."""
    origin, (source, target) = metadata.origin, metadata.languages
    header = {"library_name": to, "license": origin.get("licence", "unknown")}
    lines = ["---", *(f"{key}: {json.dumps(value)}" for key, value in header.items()), "---", ""]
    lines.append(f"A translator from {source} to {target}, {MADE_HERE}.")
    if origin:
        lines.append(f"It derives from {origin.get('name')}, revision {origin.get('revision')}.")
    return "\n".join([*lines, "", *losses(metadata), ""])
