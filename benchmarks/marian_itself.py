"""Trains a tiny model with Marian itself, imports it, and compares the two programs' scores.

    pip install pymarian
    python benchmarks/marian_itself.py DATA

DATA is a folder with train.en and train.de. The model is made as those of OPUS-MT are: text is cut
by two SentencePiece models, and numbered by one vocabulary. It is then stored as transformers does.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
import sentencepiece
from safetensors.numpy import save_file

import scratchnmt
from scratchnmt.exchange.importing import import_model
from scratchnmt.layers.positions import sinusoids

WIDTH, HEADS, INNER, DEPTH, PAIRS, SCORED = 32, 4, 48, 2, 1000, 50
TRAINING = f"""--type transformer --dim-emb {WIDTH} --transformer-heads {HEADS} --enc-depth {DEPTH}
    --dec-depth {DEPTH} --transformer-dim-ffn {INNER} --transformer-ffn-activation swish
    --transformer-postprocess dan --tied-embeddings-all --after-batches 150 --mini-batch 16
    --learn-rate 0.003"""
COMMON = "-m model.npz -t source target -v vocab.yml vocab.yml --cpu-threads 1 -w 200 --quiet"
MODULES = {"self": "self_attn", "context": "encoder_attn", "ffn": "final"}


def marian(folder: Path, tool: str, flags: str = "") -> str:
    command = [sys.executable, "-m", "pymarian", tool, *COMMON.split(), *flags.split()]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def renamed(stored) -> dict[str, np.ndarray]:
    """Marian starts from a vector of zeros, for which transformers adds a last row, <pad>."""
    tensors = {
        "model.shared.weight": np.pad(stored["Wemb"], ((0, 1), (0, 0))),
        "final_logits_bias": np.pad(stored["decoder_ff_logit_out_b"], ((0, 0), (0, 1))),
    }
    tensors["final_logits_bias"][0, -1] = -100  # Marian's softmax has no such piece
    for name, tensor in stored.items():
        if not (found := re.fullmatch(r"(\w+coder)_l(\d+)_(self|context|ffn)_(\w+)", name)):
            continue
        module, what = MODULES[found[3]], found[4]
        kind = "bias" if what[0] == "b" or what.endswith("bias") else "weight"
        part = f"fc{what[1]}" if found[3] == "ffn" else f"{module}.{what[1]}_proj"
        part = f"{module}_layer_norm" if "_ln_" in what else part.replace(".o_", ".out_")
        path = f"model.{found[1]}.layers.{int(found[2]) - 1}.{part}.{kind}"
        tensors[path] = tensor[0] if len(tensor) == 1 else tensor.T.copy()
    return tensors


def marians_sinusoids(positions: np.ndarray, size: int) -> np.ndarray:
    """Its rates fall to 1/10000 in one step fewer than those of transformers, which we follow."""
    unit = np.arange(size)
    angles = positions[:, None] * 10000.0 ** (-(unit // 2) / (size // 2 - 1))
    return np.where(unit % 2 == 0, np.sin(angles), np.cos(angles))


def compare(folder: Path, sources: list[str], targets: list[str]) -> None:
    pieces = dict.fromkeys(["</s>", "<unk>"])
    for side, lines in ("source", sources), ("target", targets):
        with (folder / f"{side}.spm").open("wb") as file:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(lines), model_writer=file, vocab_size=300, minloglevel=2
            )
        processor = sentencepiece.SentencePieceProcessor(str(folder / f"{side}.spm"))
        cut = processor.encode(lines, out_type=str)
        (folder / side).write_text("".join(" ".join(line) + "\n" for line in cut), "utf-8")
        pieces |= dict.fromkeys(piece for line in cut for piece in line)
    table = {piece: i for i, piece in enumerate(pieces)}
    (folder / "vocab.yml").write_text(json.dumps(table, ensure_ascii=False), "utf-8")
    marian(folder, "train", TRAINING)
    expected = np.array(marian(folder, "score").split()[:SCORED], float)

    save_file(renamed(np.load(folder / "model.npz")), folder / "model.safetensors")
    (folder / "vocab.json").write_text(json.dumps(table | {"<pad>": len(table)}))
    sizes = {"layers": DEPTH, "attention_heads": HEADS, "ffn_dim": INNER}
    config = {f"{stack}_{key}": n for stack in ("encoder", "decoder") for key, n in sizes.items()}
    config |= {"model_type": "marian", "d_model": WIDTH, "activation_function": "swish"}
    (folder / "config.json").write_text(json.dumps(config | {"scale_embedding": True}))
    import_model(str(folder), folder / "ours", "en-de")
    ours = scratchnmt.load(folder / "ours", kernels="numpy")
    for label, codes in ("transformers'", sinusoids), ("Marian's", marians_sinusoids):
        with patch("scratchnmt.models.marian.sinusoids", codes):
            error = np.abs(ours.score(sources[:SCORED], targets[:SCORED]) / expected - 1).max()
        print(f"With {label} positions, the largest relative error of a score is {error:.1e}")


@click.command()
@click.argument("data", type=click.Path(path_type=Path))
def main(data: Path) -> None:
    sides = (
        (data / f"train.{name}").read_text("utf-8").split("\n")[:PAIRS] for name in ("en", "de")
    )
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder), *sides)


if __name__ == "__main__":
    main()
