"""The three recurrent architectures in PyTorch, sharing no arithmetic with scratchnmt.

`Luong` has the `state_dict` names of the CS224N assignment. Sequences are time-major.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from scratchnmt.course.names import COURSE_NAMES, RECURRENT
from scratchnmt.models import ModelConfig
from scratchnmt.text.batches import Batch
from scratchnmt.text.ids import PAD

State = tuple[Tensor, ...]  # each (R, h), for R = B K rows: K hypotheses of B sentences


class Memory(NamedTuple):
    values: Tensor  # (B, S, 2h)
    keys: Tensor  # (B, S, h)
    padding: Tensor | None  # (B, 1, S)


def tensors(batch: Batch, device: Any = "cpu") -> tuple[Tensor, Tensor | None, Tensor]:
    """The source, its lengths and the target. Lengths stay on the host, as packing requires.

    Without padding they are None, and nothing is packed or masked: oneDNN takes no packed input,
    and a CUDA graph cannot depend on lengths.
    """
    source, lengths, target = (torch.from_numpy(array).long() for array in batch)
    source, target = (ids.to(device, non_blocking=True) for ids in (source, target))
    return source, lengths if lengths.min() < len(source) else None, target


def padding_of(x: Tensor, lengths: Tensor | None) -> Tensor | None:
    """(S, B, 1): True past each sentence's end."""
    if lengths is None:
        return None
    return (torch.arange(len(x))[:, None] >= lengths)[..., None].to(x.device, non_blocking=True)


def recur(rnn: nn.RNNBase, x: Tensor, lengths: Tensor | None) -> tuple[Tensor, Any]:
    if lengths is None:
        return rnn(x)
    packed, final = rnn(pack_padded_sequence(x, lengths, enforce_sorted=False))
    return pad_packed_sequence(packed, total_length=len(x))[0], final


def attend(scores: Tensor, memory: Memory) -> Tensor:
    """Scores (B, K, S) to contexts (R, 2h)."""
    if memory.padding is not None:
        scores = scores.masked_fill(memory.padding, -torch.inf)
    return torch.bmm(scores.softmax(-1), memory.values).flatten(0, 1)


class Seq2Seq(nn.Module):
    """The embeddings and the output layer. A subclass supplies `encode` and `decode`."""

    def __init__(self, config: ModelConfig, size: int) -> None:
        super().__init__()
        self.config, e = config, config.embed_size
        vocabularies = {"source": config.source_vocab, "target": config.target_vocab}
        self.model_embeddings = nn.ModuleDict(
            {side: nn.Embedding(count, e) for side, count in vocabularies.items()}
        )
        if config.own.get("share_embeddings"):
            self.model_embeddings["source"].weight = self.model_embeddings["target"].weight
        width = e if config.tie_embeddings else size
        self.bridge = nn.Linear(size, width, bias=False) if width != size else nn.Identity()
        self.norm = nn.LayerNorm(width) if config.layer_norm else nn.Identity()
        self.target_vocab_projection = nn.Linear(width, config.target_vocab, bias=False)
        if config.tie_embeddings:
            self.target_vocab_projection.weight = self.model_embeddings["target"].weight

    def drop(self, x: Tensor, rate: float) -> Tensor:
        return functional.dropout(x, rate, self.training)

    def embed(self, side: str, ids: Tensor) -> Tensor:
        x = self.model_embeddings[side](ids)
        if self.config.scale_embeddings:
            x = x * self.config.embed_size**0.5
        if self.config.word_dropout:
            x = x * self.drop(torch.ones_like(x[..., :1]), self.config.word_dropout)
        return self.drop(x, self.config.embedding_dropout)

    def encode(self, source: Tensor, lengths: Tensor | None) -> tuple[Any, State]:
        """Ids (S, B) to the memory, if there is one, and the decoder's first state."""
        raise NotImplementedError

    def decode(self, previous: Tensor, memory: Any, state: State) -> tuple[Tensor, State]:
        """Ids (T, R) to outputs (T, R, size) and the last state."""
        raise NotImplementedError

    def logits(self, outputs: Tensor) -> Tensor:
        return self.target_vocab_projection(self.norm(self.bridge(outputs)))

    def log_probabilities(self, outputs: Tensor) -> Tensor:
        return self.logits(outputs).log_softmax(-1)

    def losses(self, outputs: Tensor, wanted: Tensor, smoothing: float) -> Tensor:
        return functional.cross_entropy(
            self.logits(outputs),
            wanted,
            ignore_index=PAD,
            reduction="none",
            label_smoothing=smoothing,
        )

    def compile_parts(self, dynamic: bool) -> None:
        """Hand `torch.compile` all but the time loops, which it would unroll for every length."""
        for name in "embed", "step", "log_probabilities", "losses":
            if hasattr(self, name):
                setattr(self, name, torch.compile(getattr(self, name), dynamic=dynamic))

    def forward(
        self, source: Tensor, lengths: Tensor | None, target: Tensor, smoothing: float = 0.0
    ) -> Tensor:
        """The loss (T, B) of each target piece, zero on the padding."""
        outputs, _ = self.decode(target[:-1], *self.encode(source, lengths))
        return self.losses(outputs.flatten(0, 1), target[1:].flatten(), smoothing).view_as(
            target[1:]
        )


class Attending(Seq2Seq):
    """Adds a bidirectional encoder, with residual layers above the first, and attention's keys."""

    def __init__(self, config: ModelConfig, size: int, rnn: type[nn.LSTM | nn.GRU]) -> None:
        super().__init__(config, size)
        h, upper = config.hidden_size, range(1, config.encoder_layers)
        self.encoder = rnn(config.embed_size, h, bidirectional=True)
        self.stack = nn.ModuleList(
            nn.ModuleDict({"norm": nn.LayerNorm(2 * h), "rnn": rnn(2 * h, h, bidirectional=True)})
            for _ in upper
        )
        self.att_projection = nn.Linear(2 * h, h, bias=False)

    def read(self, x: Tensor, lengths: Tensor | None, padding: Tensor | None) -> tuple[Memory, Any]:
        states, final = recur(self.encoder, x, lengths)
        states = self.drop(states, self.config.encoder_dropout)
        for layer in self.stack:
            above, _ = recur(layer["rnn"], layer["norm"](states), lengths)
            states = states + self.drop(above, self.config.encoder_dropout)
        values = states.transpose(0, 1).contiguous()
        keys = self.att_projection(values)
        padding = None if padding is None else padding.permute(1, 2, 0)
        return Memory(values.to(keys.dtype), keys, padding), final  # or autocast casts at each step


class Luong(Attending):
    def __init__(self, config: ModelConfig) -> None:
        e, h = config.embed_size, config.hidden_size
        super().__init__(config, h, nn.LSTM)
        self.post_embed_cnn = nn.Conv1d(e, e, kernel_size=2)
        self.conv_norm = nn.LayerNorm(e) if config.layer_norm else nn.Identity()
        self.h_projection = nn.Linear(2 * h, h, bias=False)
        self.c_projection = nn.Linear(2 * h, h, bias=False)
        self.decoder = nn.LSTMCell(e + h, h)
        self.combined_output_projection = nn.Linear(3 * h, h, bias=False)

    def encode(self, source: Tensor, lengths: Tensor | None) -> tuple[Memory, State]:
        x, padding = self.embed("source", source), padding_of(source, lengths)
        if padding is not None:
            x = x.masked_fill(padding, 0)
        convolved = self.post_embed_cnn(functional.pad(x.permute(1, 2, 0), (0, 1)))
        x = self.conv_norm(convolved.permute(2, 0, 1)).to(x.dtype)
        memory, (h, c) = self.read(x, lengths, padding)
        h, c = self.h_projection(torch.cat([*h], 1)), self.c_projection(torch.cat([*c], 1))
        return memory, (h, c, torch.zeros_like(h))

    def step(self, y: Tensor, memory: Memory, h: Tensor, c: Tensor, o: Tensor) -> State:
        h, c = self.decoder(torch.cat([y, o], 1), (h, c))
        a = attend(torch.bmm(h.view(len(memory.keys), -1, h.shape[1]), memory.keys.mT), memory)
        v = self.combined_output_projection(torch.cat([a, h], 1))
        return h, c, self.drop(v.tanh(), self.config.dropout)

    def decode(self, previous: Tensor, memory: Memory, state: State) -> tuple[Tensor, State]:
        outputs = []
        for y in self.embed("target", previous).to(state[0].dtype):
            state = self.step(y, memory, *state)
            outputs.append(state[2])
        return torch.stack(outputs), state


class Plain(Seq2Seq):
    def __init__(self, config: ModelConfig) -> None:
        e, h = config.embed_size, config.hidden_size
        super().__init__(config, h)
        self.sees_output = config.decoder_input == "both"
        self.encoder = nn.GRU(e, h)
        self.decoder = nn.GRU(e + h if self.sees_output else h, h)

    def encode(self, source: Tensor, lengths: Tensor | None) -> tuple[None, State]:
        _, final = recur(self.encoder, self.embed("source", source), lengths)
        context = self.drop(final[0], self.config.encoder_dropout)
        return None, (context if self.sees_output else torch.zeros_like(context), context)

    def decode(self, previous: Tensor, memory: None, state: State) -> tuple[Tensor, State]:
        s, context = state
        x = context.expand(len(previous), -1, -1)
        if self.sees_output:
            x = torch.cat([self.embed("target", previous), x], 2)
        outputs, final = self.decoder(x, s[None].to(x.dtype))
        return self.drop(outputs, self.config.dropout), (final[0], context)


class Bahdanau(Attending):
    def __init__(self, config: ModelConfig) -> None:
        e, h = config.embed_size, config.hidden_size
        super().__init__(config, h // 2, nn.GRU)
        self.s_projection = nn.Linear(h, h)
        self.query_projection = nn.Linear(h, h, bias=False)
        self.v = nn.Parameter(torch.randn(h) / h**0.5)
        self.decoder = nn.GRUCell(e + 2 * h, h)
        self.readout = nn.Linear(3 * h + e, h // 2 * 2)

    def encode(self, source: Tensor, lengths: Tensor | None) -> tuple[Memory, State]:
        memory, final = self.read(
            self.embed("source", source), lengths, padding_of(source, lengths)
        )
        return memory, (self.s_projection(final[1]).tanh(),)

    def step(self, y: Tensor, memory: Memory, s: Tensor) -> tuple[Tensor, Tensor]:
        """The next state, and what the readout takes."""
        query = self.query_projection(s).view(len(memory.keys), -1, 1, s.shape[1])
        x = torch.cat([y, attend((query + memory.keys[:, None]).tanh() @ self.v, memory)], 1)
        s = self.decoder(x, s)
        return s, torch.cat([s, x], 1)

    def decode(self, previous: Tensor, memory: Memory, state: State) -> tuple[Tensor, State]:
        (s,), steps = state, []
        for y in self.embed("target", previous).to(s.dtype):
            s, read = self.step(y, memory, s)
            steps.append(read)
        outputs = self.readout(torch.stack(steps)).unflatten(2, (-1, 2)).max(3).values
        return self.drop(outputs, self.config.dropout), (s,)


def build(config: ModelConfig) -> Seq2Seq:
    return {"luong": Luong, "plain": Plain, "bahdanau": Bahdanau}[config.arch](config)


def our_names(config: ModelConfig) -> dict[str, str]:
    """Our name for each parameter that PyTorch's model calls something else."""
    names = COURSE_NAMES | {
        "v": "attention.v",
        "bridge.weight": "output.bridge.weight",
        "norm.weight": "output.norm.gain",
        "norm.bias": "output.norm.bias",
        "conv_norm.weight": "conv_norm.gain",
    }
    if config.own.get("share_embeddings"):
        names["model_embeddings.target.weight"] = names["model_embeddings.source.weight"]
    if config.tie_embeddings:
        names["target_vocab_projection.weight"] = names["model_embeddings.target.weight"]
    if config.arch == "plain":
        names |= {f"{m}.{n}_l0": f"{m}.{n}" for m in ("encoder", "decoder") for n in RECURRENT}
    for layer in (f"stack.{depth}" for depth in range(config.encoder_layers - 1)):
        names[f"{layer}.norm.weight"] = f"encoder.{layer}.norm.gain"
        names[f"{layer}.norm.bias"] = f"encoder.{layer}.norm.bias"
        for name in RECURRENT:
            names[f"{layer}.rnn.{name}_l0"] = f"encoder.{layer}.rnn.rightward.{name}"
            names[f"{layer}.rnn.{name}_l0_reverse"] = f"encoder.{layer}.rnn.leftward.{name}"
    return names
