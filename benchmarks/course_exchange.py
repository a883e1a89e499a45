"""Check that a model trained in PyTorch scores the same after `scratchnmt import-course`.

It builds vocabularies as the course does, trains the course's model briefly for each order of
equation (9), and also measures how far the known differences between solutions move a score.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import sentencepiece
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional
from torch_models import Luong, Memory, State, padding_of, tensors

from scratchnmt.corpus.splits import DataSpec, load_split
from scratchnmt.course.weights import oracle
from scratchnmt.models import ModelConfig
from scratchnmt.text.batches import make_batch

TOLERANCE = 2e-3
BATCH = 32
Ids = list[list[int]]


class Solution(Luong):
    """The model as students write it: the convolution reads the embedding of <pad>."""

    def __init__(self, config: ModelConfig, hidden_first: bool) -> None:
        super().__init__(config)
        self.zeros = 0, 1  # before and after the batch: padding="same"
        if hidden_first:
            self.combined_output_projection.register_forward_pre_hook(
                lambda _, u: torch.cat(u[0].split(2 * config.hidden_size, 1)[::-1], 1)
            )
        for parameter in self.parameters():
            torch.nn.init.uniform_(parameter, -0.1, 0.1)
        self.model_embeddings["source"].padding_idx = 0  # the row is drawn, and never trained

    def encode(self, source: Tensor, lengths: Tensor | None) -> tuple[Memory, State]:
        x = functional.pad(self.embed("source", source).permute(1, 2, 0), self.zeros)
        x = self.post_embed_cnn(x).permute(2, 0, 1)[: len(source)]
        memory, (h, c) = self.read(x, lengths, padding_of(source, lengths))
        h, c = self.h_projection(torch.cat([*h], 1)), self.c_projection(torch.cat([*c], 1))
        return memory, (h, c, torch.zeros_like(h))

    def scores(self, sources: Ids, targets: Ids, size: int) -> Tensor:
        """The log-likelihood of each pair, in batches of `size`."""
        starts = range(0, len(sources), size)
        batches = (make_batch(sources[i : i + size], targets[i : i + size]) for i in starts)
        return torch.cat([-self(*tensors(batch)).sum(0) for batch in batches])


def scratchnmt(*arguments: object) -> str:
    command = [sys.executable, "-m", "scratchnmt", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if result.returncode:
        sys.exit(result.stderr)
    return result.stdout


def learn_table(lines: list[str], size: int, prefix: Path) -> dict[str, int]:
    """Write PREFIX.model, and number its pieces after the course's four."""
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_prefix=prefix,
        vocab_size=size,
        hard_vocab_limit=False,
        num_threads=1,
        minloglevel=2,
    )
    processor = sentencepiece.SentencePieceProcessor(f"{prefix}.model")
    pieces = ["<pad>", "<s>", "</s>", "<unk>", *map(processor.id_to_piece, range(len(processor)))]
    return {piece: i for i, piece in enumerate(dict.fromkeys(pieces))}


def encode(lines: list[str], table: dict[str, int], prefix: Path) -> Ids:
    cut = sentencepiece.SentencePieceProcessor(f"{prefix}.model").encode_as_pieces
    return [[table.get(piece, table["<unk>"]) for piece in cut(line)] for line in lines]


def train(model: Solution, sources: Ids, targets: Ids, steps: int, lr: float) -> None:
    optimizer, rng = torch.optim.Adam(model.parameters(), lr), np.random.default_rng(0)
    for _ in range(steps):
        rows = rng.integers(len(sources), size=BATCH)
        optimizer.zero_grad()
        scores = model.scores([sources[i] for i in rows], [targets[i] for i in rows], BATCH)
        (-scores.mean()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 5)
        optimizer.step()
    model.eval()


def compare(model: Solution, test: list[Ids], folder: Path, hidden_first: bool) -> bool:
    """Print how the imported model's scores differ from PyTorch's. True if they agree."""

    def imported(name: str, flagged: bool) -> np.ndarray:
        flags = ["--overwrite", *["--hidden-first"] * flagged]
        scratchnmt("import-course", folder, "--out", folder / name, *flags)
        texts = folder / "test.src", folder / "test.tgt"
        return np.array(
            scratchnmt("score", folder / name, *texts, "--device", "cpu").split(), float
        )

    state = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    save_file(state, folder / "model.safetensors")
    ours = imported("right", hidden_first)
    with torch.no_grad():
        alone = model.scores(*test, 1).numpy()
        gaps = {
            "imported": ours - alone,
            "imported with the other order": imported("wrong", not hidden_first) - alone,
            f"PyTorch in batches of {BATCH} (the leak)": model.scores(*test, BATCH).numpy() - alone,
        }
        model.zeros = 1, 1
        gaps["PyTorch with padding=1"] = model.scores(*test, 1).numpy() - alone
        model.zeros = 0, 1
    print(f"\nu = {'[h; a]' if hidden_first else '[a; h]'}; mean log-likelihood {alone.mean():.2f}")
    print(f"{'Distance from PyTorch, a sentence at a time':46}{'mean':>9}{'largest':>9}")
    for label, gap in gaps.items():
        print(f"  {label:44}{np.abs(gap).mean():9.1e}{np.abs(gap).max():9.1e}")

    flags = ["--overwrite", *["--hidden-first"] * hidden_first]
    scratchnmt("export-course", folder / "right", "--out", folder / "back", *flags)
    back = load_file(folder / "back" / "model.safetensors")
    same = back.keys() == state.keys() and all(
        map(torch.equal, map(back.get, state), state.values())
    )
    print(f"Exported again, the weights {'are the same' if same else 'DIFFER'}.")

    few = [side[:4] for side in test]
    model.double().zero_grad()
    (-model.scores(*few, 1).mean()).backward()
    gradients = oracle(model.state_dict(), *few, hidden_first).gradients
    gap = np.max([np.abs(p.grad.numpy() - gradients[n]).max() for n, p in model.named_parameters()])
    print(f"In float64, the oracle's gradients are within {gap:.1e} of PyTorch's.")
    return bool(same and gap <= 1e-9 and np.abs(gaps["imported"]).max() <= TOLERANCE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="demo", help="as for scratchnmt train")
    parser.add_argument("--pair", default="zh-en")
    parser.add_argument("--embed-size", type=int, default=64)
    parser.add_argument("--hidden-size", type=int, default=64)
    parser.add_argument("--steps", type=int, default=400, help="of training in PyTorch")
    parser.add_argument("--lr", type=float, default=5e-3)
    parser.add_argument("--sentences", type=int, default=200, help="of the dev split, to score")
    args = parser.parse_args()

    corpus, dev = (load_split(DataSpec(args.data, args.pair), s, 1) for s in ("train", "dev"))
    sides = ("src", 21_000, corpus.source, dev.source), ("tgt", 8000, corpus.target, dev.target)
    with tempfile.TemporaryDirectory() as name:
        folder, tables, training, test = Path(name), {}, [], []
        for side, size, lines, held_out in sides:
            held_out = list(held_out)[: args.sentences]
            table = tables[f"{side}_word2id"] = learn_table(list(lines), size, folder / side)
            training.append(encode(list(lines), table, folder / side))
            test.append(encode(held_out, table, folder / side))
            (folder / f"test.{side}").write_text("\n".join(held_out) + "\n", encoding="utf-8")
        (folder / "vocab.json").write_text(json.dumps(tables, indent=2), encoding="ascii")

        sizes = *map(len, tables.values()), "luong", args.embed_size, args.hidden_size
        print(f"{len(test[0])} sentences; vocabularies of {sizes[0]:,} and {sizes[1]:,}")
        agreed = []
        for hidden_first in False, True:
            torch.manual_seed(0)
            model = Solution(ModelConfig(*sizes, dropout=0.3), hidden_first)
            train(model, *training, args.steps, args.lr)
            agreed.append(compare(model, test, folder, hidden_first))
    if not all(agreed):
        sys.exit("\nAn imported model differs from PyTorch's.")
    print(f"\nEvery imported score is within {TOLERANCE:.0e} of PyTorch's.")


if __name__ == "__main__":
    main()
