"""The Transformer in PyTorch. Run as a script, it checks ours against it in float64.

Training goes through `nn.TransformerEncoderLayer` and `nn.TransformerDecoderLayer`, and so through
PyTorch's fused attention. Those layers keep no keys or values, so the search has a decoder step of
its own on the same weights, with a cache that is extended and reordered as in other toolkits.
"""

import sys

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_models import Memory, Seq2Seq, State, tensors

from scratchnmt.layers import Weights
from scratchnmt.models import EncoderDecoder, Loss, ModelConfig
from scratchnmt.models.transformer import Transformer
from scratchnmt.options import MAX_PIECES
from scratchnmt.text.batches import make_batch

TOLERANCE = 1e-9


def sinusoids(count: int, size: int) -> Tensor:
    position, unit = torch.arange(count)[:, None], torch.arange(size, dtype=torch.float64)
    angles = position / 10000 ** (unit // 2 * 2 / size)
    return torch.where(unit % 2 == 0, angles.sin(), angles.cos())


class TorchTransformer(Seq2Seq):
    """As in the paper, attention has no biases and only a sublayer's output is dropped out."""

    def __init__(self, config: ModelConfig, options: dict) -> None:
        d, self.heads = config.embed_size, options["heads"]
        super().__init__(config, d)
        self.norm, self.encoder_norm = nn.LayerNorm(d), nn.LayerNorm(d)
        if options["share_embeddings"]:
            self.model_embeddings["source"].weight = self.model_embeddings["target"].weight
        self.register_buffer("codes", sinusoids(4 * MAX_PIECES + 1, d), persistent=False)

        def stack(kind: type[nn.Module], depth: int, *attentions: str) -> nn.ModuleList:
            shape = d, self.heads, options["feedforward_size"], config.dropout
            layers = nn.ModuleList(kind(*shape, norm_first=True) for _ in range(depth))
            for layer in layers:
                layer.dropout = nn.Identity()
                for name in attentions:
                    setattr(layer, name, nn.MultiheadAttention(d, self.heads, bias=False))
            return layers

        self.encoder = stack(nn.TransformerEncoderLayer, config.encoder_layers, "self_attn")
        self.decoder = stack(
            nn.TransformerDecoderLayer, options["decoder_layers"], "self_attn", "multihead_attn"
        )

    def states(self, source: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """The encoder's states (S, B, d), and the padding (B, S)."""
        padding = None
        if lengths is not None:
            padding = (torch.arange(len(source)) >= lengths[:, None]).to(source.device)
        x = self.embed("source", source) + self.codes[: len(source), None]
        for layer in self.encoder:
            x = layer(x, src_key_padding_mask=padding)
        return self.drop(self.encoder_norm(x), self.config.encoder_dropout), padding

    def outputs(self, previous: Tensor, states: Tensor, padding: Tensor | None) -> Tensor:
        y = self.embed("target", previous) + self.codes[: len(previous), None]
        later = nn.Transformer.generate_square_subsequent_mask(len(y), y.device, y.dtype)
        for layer in self.decoder:
            y = layer(y, states, later, memory_key_padding_mask=padding, tgt_is_causal=True)
        return y

    def forward(
        self, source: Tensor, lengths: Tensor | None, target: Tensor, smoothing: float = 0.0
    ) -> Tensor:
        outputs, wanted = self.outputs(target[:-1], *self.states(source, lengths)), target[1:]
        return self.losses(outputs.flatten(0, 1), wanted.flatten(), smoothing).view_as(wanted)

    def compile_parts(self, dynamic: bool) -> None:
        """There is no time loop in training, so `torch.compile` can take it whole."""
        for name in "states", "outputs", "losses", "decode", "log_probabilities":
            setattr(self, name, torch.compile(getattr(self, name), dynamic=dynamic))

    def split(self, x: Tensor, sentences: int) -> Tensor:
        """Rows of d elements, sentence by sentence, as (sentences, heads, rows of each, n)."""
        return x.view(sentences, -1, self.heads, x.shape[-1] // self.heads).transpose(1, 2)

    def encode(self, source: Tensor, lengths: Tensor | None) -> tuple[Memory, State]:
        """For a search: the keys and values (B, layers, heads, S, n), and an empty cache."""
        states, padding = self.states(source, lengths)
        states, count = states.transpose(0, 1), source.shape[1]
        weights = [layer.multihead_attn.in_proj_weight.chunk(3) for layer in self.decoder]
        keys, values = (
            torch.stack([self.split(functional.linear(states, w[part]), count) for w in weights], 1)
            for part in (1, 2)
        )
        memory = Memory(values, keys, None if padding is None else padding[:, None, None])
        return memory, (keys[:, 0, :, :0],) * (2 * len(self.decoder))

    def decode(self, previous: Tensor, memory: Memory, state: State) -> tuple[Tensor, State]:
        """One step (1, R). The state is each layer's keys and values, (R, heads, t, n)."""
        y = self.embed("target", previous)[0] + self.codes[state[0].shape[2]]
        seen, cache = None if memory.padding is None else ~memory.padding, []
        for index, layer in enumerate(self.decoder):
            own, cross = layer.self_attn, layer.multihead_attn
            qkv = functional.linear(layer.norm1(y), own.in_proj_weight)
            q, *new = (self.split(part, len(y)) for part in qkv.chunk(3, 1))
            cache += [torch.cat(pair, 2) for pair in zip(state[2 * index :], new)]
            y = y + own.out_proj(functional.scaled_dot_product_attention(q, *cache[-2:]).flatten(1))

            q = functional.linear(layer.norm2(y), cross.in_proj_weight[: y.shape[1]])
            k, v = memory.keys[:, index], memory.values[:, index]
            c = functional.scaled_dot_product_attention(self.split(q, len(k)), k, v, seen)
            y = y + cross.out_proj(c.transpose(1, 2).reshape(y.shape))
            y = y + layer.linear2(layer.linear1(layer.norm3(y)).relu_())
        return y[None], tuple(cache)


def our_parameters(ours: EncoderDecoder) -> dict[str, list]:
    """For each of PyTorch's parameters, those of ours that make it up, one above the other."""
    found = {
        "model_embeddings.source.weight": [ours.source_words.embedding.weight],
        "model_embeddings.target.weight": [ours.target_words.embedding.weight],
        "target_vocab_projection.weight": [ours.output.projection.weight],
    }
    norms = {"norm": ours.output.norm, "encoder_norm": ours.encoder_norm}
    for side in "encoder", "decoder":
        for depth, block in enumerate(getattr(ours, side)):
            layer, own, inner = f"{side}.{depth}", block.attention.f, block.feed_forward.f
            for number, sublayer in enumerate(vars(block).values(), 1):
                norms[f"{layer}.norm{number}"] = sublayer.norm
            for name, linear in ("linear1", inner.first), ("linear2", inner.second):
                found[f"{layer}.{name}.weight"] = [linear.weight]
                found[f"{layer}.{name}.bias"] = [linear.bias]
            found[f"{layer}.self_attn.in_proj_weight"] = [own.qkv.weight]
            found[f"{layer}.self_attn.out_proj.weight"] = [own.output.weight]
            if side == "decoder":
                cross = block.cross.f
                found[f"{layer}.multihead_attn.in_proj_weight"] = [cross.q.weight, cross.kv.weight]
                found[f"{layer}.multihead_attn.out_proj.weight"] = [cross.output.weight]
    for name, norm in norms.items():
        found |= {f"{name}.weight": [norm.gain], f"{name}.bias": [norm.bias]}
    return found


def transformer_twin(ours: EncoderDecoder) -> TorchTransformer:
    """PyTorch's version of a Transformer, with a copy of its weights, on the CPU in `eval` mode."""
    values = {
        name: torch.cat([torch.from_dlpack(part.value.copy()) for part in parts])
        for name, parts in our_parameters(ours).items()
    }
    model = TorchTransformer(ours.config, ours.options).to(values["norm.bias"].dtype)
    model.load_state_dict(values)
    return model.eval()


def differences(config: ModelConfig, smoothing: float) -> tuple[float, float]:
    """The largest absolute difference in the losses, and in any gradient, on a ragged batch."""
    rng = np.random.default_rng(0)
    sources = [rng.integers(3, config.source_vocab, length) for length in (7, 1, 12, 4, 9)]
    targets = [rng.integers(3, config.target_vocab, length) for length in (5, 8, 0, 11, 3)]
    batch, ours = make_batch(sources, targets), Transformer(config)
    Weights(ours, np.float64).initialise(seed=1, uniform=0.5)
    loss = Loss(ours, smoothing)
    losses, cache = loss.forward(batch, None)
    loss.backward(np.ones_like(losses), cache)

    theirs, parts = transformer_twin(ours), our_parameters(ours)
    their_losses = theirs(*tensors(batch), smoothing)
    their_losses.sum().backward()
    gaps = [
        np.abs(np.concatenate([part.grad for part in parts[name]]) - parameter.grad.numpy()).max()
        for name, parameter in theirs.named_parameters()
    ]
    return np.abs(losses - their_losses.detach().numpy()).max(), np.max(gaps)


def main() -> None:
    shape = {"arch": "transformer", "embed_size": 12, "encoder_layers": 3}
    own = {"heads": 3, "feedforward_size": 17, "decoder_layers": 2}
    tied = {"tie_embeddings": True, "scale_embeddings": True}
    found = {
        "separate tables": differences(ModelConfig(23, 19, **shape, own=own), 0.0),
        "one table, smoothing": differences(
            ModelConfig(23, 23, **shape, **tied, own=own | {"share_embeddings": True}), 0.1
        ),
    }
    print(f"{'':30}{'losses':>9}{'gradients':>11}")
    for label, (losses, gradients) in found.items():
        print(f"{label:30}{losses:9.1e}{gradients:11.1e}")
    if not np.max([*found.values()]) <= TOLERANCE:
        sys.exit(f"Some differ by more than {TOLERANCE:.0e}.")
    print(f"Every loss and gradient agrees with PyTorch's to {TOLERANCE:.0e}.")


if __name__ == "__main__":
    main()
