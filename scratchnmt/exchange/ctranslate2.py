"""Any of our Transformers as CTranslate2's `TransformerSpec`, which that library then saves."""

from pathlib import Path
from typing import Any

import numpy as np

from scratchnmt.errors import UserError
from scratchnmt.layers import GatedFeedForward, LayerNorm, Linear, RMSNorm, SwishFeedForward
from scratchnmt.layers.layer_norm import EPSILON as LAYER_NORM_EPSILON
from scratchnmt.layers.rms_norm import EPSILON as RMS_NORM_EPSILON
from scratchnmt.models import T5, Marian, Transformer
from scratchnmt.options import MAX_PIECES
from scratchnmt.storage.folder import Metadata
from scratchnmt.text.ids import UNK
from scratchnmt.text.published import PublishedTokenizer

NEVER = -1e4  # a logit


def write_ctranslate2(folder: Path, model: Transformer, metadata: Metadata, int8: bool) -> None:
    try:
        from ctranslate2 import specs
    except ImportError:
        raise UserError(
            "Exporting to CTranslate2 needs its library. Install the extra `export`, or run: "
            "pip install ctranslate2"
        ) from None
    activations = {SwishFeedForward: "SWISH", GatedFeedForward: "GELUTanh"}
    kind, is_t5 = type(model.encoder[0].feed_forward.f), isinstance(model, T5)
    both = {
        "num_heads": model.options["heads"],
        "pre_norm": not isinstance(model, Marian),
        "activation": specs.Activation[activations.get(kind, "RELU")],
        "relative_attention_bias": is_t5,
        "ffn_glu": kind is GatedFeedForward,
        "rms_norm": is_t5,
    }
    if model.options.get("rotary"):
        both |= {"rotary_dim": 0, "rotary_interleave": False}  # 0 stands for the whole head
    aligning = max(len(model.decoder) - 2, 0)  # as `attention_weights` has it
    spec = specs.TransformerSpec(
        specs.TransformerEncoderSpec(len(model.encoder), **both),
        specs.TransformerDecoderSpec(
            len(model.decoder), alignment_layer=aligning, alignment_heads=0, **both
        ),
    )
    spec.encoder.embeddings[0].weight = model.source_words.embedding.weight.value
    spec.decoder.embeddings.weight = model.target_words.embedding.weight.value
    set_stack(spec.encoder, model, model.encoder, model.encoder_norm)
    set_stack(spec.decoder, model, model.decoder, model.output.norm)
    set_linear(spec.decoder.projection, model.output.projection)

    source, target = metadata.source, metadata.target
    if isinstance(target, PublishedTokenizer):
        # OPUS-MT never learnt not to write its start. <unk> has a flag of its own, disable_unk.
        bias = model.output.projection.bias
        spec.decoder.projection.bias = np.zeros(len(target), np.float32) + (
            bias.value if bias else 0
        )
        spec.decoder.projection.bias[[i for i in target.unwritable if i != UNK]] = NEVER
    spec.register_source_vocabulary(source.pieces(range(len(source))))
    spec.register_target_vocabulary(target.pieces(range(len(target))))
    spec.config.add_source_eos = isinstance(source, PublishedTokenizer)
    spec.config.layer_norm_epsilon = RMS_NORM_EPSILON if is_t5 else LAYER_NORM_EPSILON
    spec.validate()
    spec.optimize("int8" if int8 else None)  # which stores a tied table once
    spec.save(str(folder))
    for side, tokenizer in ("source", source), ("target", target):
        if sentencepiece := getattr(getattr(tokenizer, "inner", tokenizer), "model", None):
            (folder / f"{side}.spm").write_bytes(sentencepiece)


def set_stack(spec: Any, model: Transformer, blocks: list[Any], last_norm: Any) -> None:
    spec.scale_embeddings = model.config.scale_embeddings
    if hasattr(spec, "position_encodings") and not model.options.get("rotary"):
        nothing = np.zeros((4 * MAX_PIECES + 1, 1, model.config.embed_size), np.float32)
        spec.position_encodings.encodings = model.positions.forward(nothing)[0][:, 0]
    if hasattr(spec, "layer_norm"):
        set_norm(spec.layer_norm, last_norm)
    for layer, block in zip(spec.layer, blocks, strict=True):
        set_attention(layer.self_attention, block.attention, "qkv", "output")
        if hasattr(block, "cross"):
            set_attention(layer.attention, block.cross, "q", "kv", "output")
        feed_forward = block.feed_forward.f
        set_norm(layer.ffn.layer_norm, block.feed_forward.norm)
        set_linear(layer.ffn.linear_0, feed_forward.first)
        set_linear(layer.ffn.linear_1, feed_forward.second)
        if isinstance(feed_forward, GatedFeedForward):
            halves = np.split(feed_forward.first.weight.value, 2)
            layer.ffn.linear_0.weight, layer.ffn.linear_0_noact.weight = halves


def set_attention(spec: Any, sublayer: Any, *matrices: str) -> None:
    set_norm(spec.layer_norm, sublayer.norm)
    for linear, name in zip(spec.linear, matrices, strict=True):
        set_linear(linear, getattr(sublayer.f, name))
    if hasattr(attention := sublayer.f.attention, "positions"):  # which is T5's
        spec.queries_scale = 1.0
        if attention.positions is not None:
            spec.relative_attention_bias = attention.positions.table.value
            spec.relative_attention_max_distance = np.int32(attention.positions.far)


def set_norm(spec: Any, norm: LayerNorm | RMSNorm) -> None:
    spec.gamma = norm.gain.value
    if isinstance(norm, LayerNorm):
        spec.beta = norm.bias.value


def set_linear(spec: Any, linear: Linear) -> None:
    spec.weight = linear.weight.value
    if linear.bias is not None:
        spec.bias = linear.bias.value
