"""Plant one mistake at a time in the PyTorch model, and see where `check-course` places it.

Right variants are planted in the same way, and must pass. This file itself serves as each
student's nmt_model.py, with the name of one change written at its end.
"""

import argparse
import gzip
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from torch import cat, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch_models import Luong

from scratchnmt.models import ModelConfig

EXPECTED = {
    # The change: its equation, or None if it is right, and words that the output must hold.
    "none": (None, "[a; h]"),
    "hidden_first": (None, "[h; a]"),
    "finite_mask": (None, "masks with -1e+09"),
    "renormalised": (None, "agrees"),
    "functional_dropout": (None, "agrees"),
    "first_window_dropped": (None, "pads both ends"),
    "harmless_squeeze": (None, "agrees"),
    "no_convolution": (1, "without the convolution"),
    "no_source_padding_idx": (1, "padding_idx"),
    "early_windows": (1, "pads both ends"),
    "unpacked": (1, "not packed"),
    "reshaped_states": (1, "reshaped"),
    "swapped_states": (1, "directions are swapped"),
    "swapped_directions": (3, "directions are swapped"),
    "mixed_sentences": (3, "mixes the sentences"),
    "h_projection_bias": (3, "stray bias"),
    "cell_by_h_projection": (4, "wrong projection"),
    "cell_from_hidden": (4, "last hidden state"),
    "ybar_order": (5, "wrong order"),
    "stale_o_prev": (5, "o_prev is stale"),
    "detached_o_prev": (5, "through o_prev"),
    "stale_state": (5, "state is stale"),
    "squeezed_y": (5, "squeeze()"),
    "no_target_padding_idx": (5, "padding_idx"),
    "masks_left_none": (6, "is given None"),
    "masks_required": (6, "must accept None"),
    "alpha_returned": (6, "returns alpha_t"),
    "no_mask": (6, "mask is missing"),
    "zero_mask": (6, "fills with 0"),
    "inverted_mask": (6, "inverted"),
    "query_is_cell": (6, "decoder's cell"),
    "att_projection_bias": (6, "stray bias"),
    "squeezed_e": (6, "squeeze()"),
    "softmax_over_batch": (7, "over the batch"),
    "no_softmax": (7, "softmax"),
    "squeezed_a": (8, "squeeze()"),
    "detached_alpha": (8, "through alpha_t"),
    "u_has_cell": (9, "decoder's cell"),
    "combined_output_projection_bias": (10, "stray bias"),
    "dropout_on_u": (10, "misplaced"),
    "no_tanh": (11, "tanh is missing"),
    "no_dropout": (11, "Dropout is missing"),
    "dropout_before_tanh": (11, "before the tanh"),
    "dropout_at_test": (11, "test time"),
    "default_rate": (11, "default rate"),
    "target_vocab_projection_bias": (12, "stray bias"),
    "padding_counted": (13, "padding is counted"),
}


class NMT(Luong):
    """The layers of `Luong` behind the assignment's methods, with a switch at each line."""

    change = "none"

    def __init__(self, embed_size, hidden_size, vocab, dropout_rate):
        super().__init__(
            ModelConfig(len(vocab.src), len(vocab.tgt), "luong", embed_size, hidden_size)
        )
        self.vocab, self.rate = vocab, dropout_rate
        self.dropout = nn.Dropout(self.pick(dropout_rate, default_rate=0.5))
        for side, table in self.model_embeddings.items():
            table.padding_idx = None if self.change == f"no_{side}_padding_idx" else 0
        if self.change.endswith("_bias"):
            layer = getattr(self, self.change.removesuffix("_bias"))
            layer.bias = nn.Parameter(torch.zeros(layer.out_features))

    def pick(self, usual, **changes):
        """The usual value, unless one is given for this student's change. A lambda delays it."""
        value = changes.get(self.change, usual)
        return value() if callable(value) else value

    def forward(self, source, target):
        lengths, target = [len(s) for s in source], self.vocab.tgt.to_input_tensor(target)
        states, first = self.encode(self.vocab.src.to_input_tensor(source), lengths)
        padding = torch.arange(max(lengths)) >= torch.tensor(lengths)[:, None]
        padding = self.pick(padding, masks_left_none=None)
        keys, state, o = self.att_projection(states), first, torch.zeros_like(first[0])
        outputs = []
        for y in self.model_embeddings["target"](target[:-1]).split(1):
            y = self.pick(y[0], squeezed_y=y.squeeze)
            o = self.pick(o, stale_o_prev=0 * o, detached_o_prev=o.detach())
            x = cat(self.pick([y, o], ybar_order=[o, y]), 1)
            state, o, _ = self.step(x, self.pick(state, stale_state=first), states, keys, padding)
            outputs.append(o)
        log_p = self.target_vocab_projection(torch.stack(outputs)).log_softmax(2)
        gold = log_p.gather(2, target[1:, :, None])[..., 0]
        return self.pick(gold * (target[1:] != 0), padding_counted=gold).sum(0)

    def encode(self, source, lengths):
        x = self.model_embeddings["source"](source).permute(1, 2, 0)
        zeros = self.pick((0, 1), early_windows=(1, 1), first_window_dropped=(1, 1))
        y = self.post_embed_cnn(functional.pad(x, zeros))
        y = self.pick(y, no_convolution=x, first_window_dropped=y[..., 1:]).permute(2, 0, 1)
        read = self.pick(lengths, unpacked=[len(source)] * len(lengths))
        packed, (h, c) = self.encoder(pack_padded_sequence(y, read))
        by_time = pad_packed_sequence(packed)[0]
        states = self.pick(
            by_time.transpose(0, 1),
            reshaped_states=by_time.reshape(len(lengths), len(source), -1),
            swapped_states=by_time.transpose(0, 1).roll(h.shape[2], 2),
        )
        h, c = (
            self.pick(
                cat([*last], 1),
                swapped_directions=cat([*last.flip(0)], 1),
                mixed_sentences=last.reshape(len(lengths), -1),
            )
            for last in (h, c)
        )
        return states, (
            self.h_projection(h),
            self.pick(
                lambda: self.c_projection(c),
                cell_by_h_projection=lambda: self.h_projection(c),
                cell_from_hidden=lambda: self.c_projection(h),
            ),
        )

    def step(self, x, state, states, keys, enc_masks):
        h, c = self.decoder(x, state)
        padding = enc_masks
        if enc_masks is None and self.change != "masks_required":
            padding = torch.zeros(keys.shape[:2], dtype=torch.bool)
        e = keys @ self.pick(h, query_is_cell=c)[..., None]
        e = self.pick(
            e[..., 0], squeezed_e=e.squeeze, harmless_squeeze=lambda: e.squeeze().view(len(e), -1)
        )
        none = torch.zeros_like(padding)
        hidden = self.pick(padding, no_mask=none, renormalised=none, inverted_mask=~padding)
        e.data.masked_fill_(hidden, self.pick(-torch.inf, zero_mask=0, finite_mask=-1e9))
        alpha = self.pick(lambda: e.softmax(self.pick(1, softmax_over_batch=0)), no_softmax=e)
        rest = alpha * ~padding
        alpha = self.pick(
            alpha, detached_alpha=alpha.detach(), renormalised=rest / rest.sum(1, True)
        )
        a = alpha[:, None] @ states
        a = self.pick(a[:, 0], squeezed_a=a.squeeze)
        u = cat(self.pick([a, h], hidden_first=[h, a], u_has_cell=[a, c]), 1)
        v = self.combined_output_projection(self.pick(u, dropout_on_u=lambda: self.dropout(u)))
        o = self.pick(
            lambda: self.dropout(self.pick(v.tanh(), no_tanh=v)),
            no_dropout=v.tanh,
            dropout_on_u=v.tanh,
            dropout_before_tanh=lambda: self.dropout(v).tanh(),
            dropout_at_test=lambda: functional.dropout(v.tanh(), self.rate),
            functional_dropout=lambda: functional.dropout(v.tanh(), self.rate, self.training),
        )
        return (h, c), o, self.pick(e, alpha_returned=alpha)


def write_student(folder: Path, change: str) -> None:
    here = Path(__file__)
    source = f"{here.read_text(encoding='utf-8')}\nNMT.change = {change!r}\n"
    (folder / "nmt_model.py").write_text(source, encoding="utf-8")
    (folder / "torch_models.py").write_bytes(here.with_name("torch_models.py").read_bytes())


def placed(change: str, reply: dict) -> bool:
    """Print whether the command said what it should."""
    equation, words = EXPECTED[change]
    said = reply["finding"]["cause"] if reply["finding"] else f"agrees; {reply['variants']}"
    found = reply["first_wrong_equation"]
    right = found == equation and words in said and reply["ok"] == (found is None)
    print(
        f"{change:32}{found or '-':>3}  {'ok' if right else 'WRONG':6}{reply['error'] or said[:70]}"
    )
    return right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("changes", nargs="*", default=list(EXPECTED), help="by default, all")
    parser.add_argument("--record", type=Path, help="save the right model's recording, for tests")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if args.record:
            from scratchnmt.course.recording import run_probe

            write_student(Path(name), "none")
            reply = json.dumps(run_probe(Path(name), None, 60))
            rounded = json.loads(reply, parse_float=lambda text: round(float(text), 7))
            args.record.write_bytes(gzip.compress(json.dumps(rounded).encode(), mtime=0))
            return
        folders = [Path(name, change) for change in args.changes]
        for folder in folders:
            folder.mkdir()
            write_student(folder, folder.name)
        start = time.perf_counter()
        command = [sys.executable, "-m", "scratchnmt", "check-course", *folders, "--json"]
        result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
        seconds = time.perf_counter() - start
    reply = json.loads(result.stdout or sys.exit(result.stderr))
    right = sum(map(placed, args.changes, reply.get("results", [reply])))
    print(f"{right} of {len(args.changes)} were judged rightly, in {seconds:.0f} s.")
    sys.exit(right < len(args.changes))


if __name__ == "__main__":
    main()
