"""The OPUS-MT models, and others that Marian trained, as transformers stores them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from scratchnmt.corpus.languages import closest
from scratchnmt.errors import UserError
from scratchnmt.exchange.family import (
    PROJECTION,
    SOURCE,
    TARGET,
    Family,
    Settings,
    Tensors,
    Vocabulary,
    require,
)
from scratchnmt.exchange.hub import Repository
from scratchnmt.models import ModelConfig
from scratchnmt.options import MAX_PIECES
from scratchnmt.storage.folder import Metadata
from scratchnmt.text.ids import PAD
from scratchnmt.text.published import TAG, PublishedTokenizer

BIAS = "output.projection.bias"
NEVER = -100.0
"""The bias of a piece that their model lacks, so that it takes no probability from the others."""
TABLES = "model.encoder.embed_tokens.weight", "model.decoder.embed_tokens.weight"
ACTIVATIONS = {"swish": "swish", "silu": "swish", "relu": "relu"}
LANGUAGES = "source_lang", "target_lang"  # in tokenizer_config.json

# Our sublayer, their norm, the form of their linear layers' names, and what each of ours stacks.
ATTENTION = "attention", "self_attn", "self_attn.{}_proj", {"qkv": "q k v", "output": "out"}
CROSS = "cross", "encoder_attn", "encoder_attn.{}_proj", {"q": "q", "kv": "k v", "output": "out"}
FEED_FORWARD = "feed_forward", "final", "fc{}", {"first": "1", "second": "2"}


def in_order(table: Settings) -> list[str]:
    """The pieces by their ids. An id that has none gets a name that no text has."""
    names = {i: name for name, i in table.items()}
    if len(names) < len(table) or not 0 <= min(names) <= max(names) < 2 * len(names):
        raise ValueError("the vocabulary's ids are not 0, 1, 2, ... with each used once")
    return [names.get(i, f"<unused_{i}>") for i in range(max(names) + 1)]


def their_order(tokenizer: PublishedTokenizer) -> Vocabulary:
    """Tools for OPUS-MT expect </s> first and <pad> last."""
    return Vocabulary(tokenizer.model, ["</s>", "<unk>", *tokenizer.names[4:], "<s>", "<pad>"])


class MarianFamily(Family):
    arch = "marian"

    def check(self, theirs: Settings) -> None:
        require({"activation_function": "gelu"} | dict(theirs), "activation_function", *ACTIVATIONS)
        for size in "attention_heads", "ffn_dim":
            require(theirs, f"decoder_{size}", theirs[f"encoder_{size}"])

    def vocabularies(self, files: Repository, theirs: Settings) -> tuple[Vocabulary, Vocabulary]:
        apart = files.settings("tokenizer_config.json", optional=True).get("separate_vocabs")
        source = in_order(files.settings("vocab.json"))
        target = in_order(files.settings("target_vocab.json")) if apart else source
        require(theirs, "decoder_start_token_id", target.index("<pad>"))
        return (
            Vocabulary(files.read("source.spm"), source),
            Vocabulary(files.read("target.spm"), target),
        )

    def prefix(self, theirs: Settings, source: Vocabulary, pair: Sequence[str] | None) -> str:
        codes = sorted(name[2:-2] for name in source.names if TAG.fullmatch(name))
        if len(codes) < 2:
            return "".join(f">>{code}<< " for code in codes)
        found = [codes[n] for n in closest(pair[1], codes)] if pair else []
        if pair and pair[1] in codes:
            found = [pair[1]]
        if len(found) != 1:
            raise UserError(
                f"This model writes several languages. Choose one with --pair SOURCE-TARGET, where "
                f"TARGET is one of {', '.join(found or codes)}."
            )
        return f">>{found[0]}<< "

    def read(
        self, theirs: Settings, tensors: Tensors, source: Vocabulary, target: Vocabulary
    ) -> tuple[ModelConfig, Tensors]:
        # A table that several layers share is stored once, under any one of its names.
        if theirs.get("share_encoder_decoder_embeddings", True):
            names = "model.shared.weight", *TABLES, "lm_head.weight"
            shared = next((tensors[name] for name in names if name in tensors), None)
            tensors |= {n: shared for n in TABLES if n not in tensors and shared is not None}
        reads = tensors[TABLES[0]]
        writes = tensors[TABLES[1] if TABLES[1] in tensors else "lm_head.weight"]
        head = tensors.get("lm_head.weight", writes)
        own = {
            "heads": theirs["encoder_attention_heads"],
            "feedforward_size": theirs["encoder_ffn_dim"],
            "decoder_layers": theirs["decoder_layers"],
            "activation": ACTIVATIONS[theirs["activation_function"]],
            "share_embeddings": source.names == target.names and np.array_equal(reads, writes),
        }
        config = ModelConfig(
            *(len(source.tokenizer()), len(target.tokenizer()), self.arch, theirs["d_model"]),
            encoder_layers=theirs["encoder_layers"],
            tie_embeddings=np.array_equal(head, writes),
            scale_embeddings=theirs.get("scale_embedding", False),
            own=own,
        )
        ours = self.blocks_in(config, tensors) | {SOURCE: source.inwards(reads)}
        if not own["share_embeddings"]:
            ours[TARGET] = target.inwards(writes)
        if not config.tie_embeddings:
            ours[PROJECTION] = target.inwards(head)
        bias = tensors.get("final_logits_bias", np.zeros((1, len(head)), np.float32))
        ours[BIAS] = target.inwards(bias[0])
        if "<s>" not in target.names:
            ours[BIAS][PAD] = NEVER
        return config, ours

    def write(self, metadata: Metadata, ours: Tensors) -> tuple[Tensors, dict[str, Any]]:
        config, reads, writes = metadata.model, metadata.source, metadata.target
        assert isinstance(reads, PublishedTokenizer) and isinstance(writes, PublishedTokenizer)
        options, source, target = self.options(config), their_order(reads), their_order(writes)
        shared, table = options["share_embeddings"], ours.get(TARGET, ours[SOURCE])
        tensors = self.blocks_out(config, ours)
        tensors["final_logits_bias"] = target.outwards(ours[BIAS], writes)[None]
        if shared:
            tensors["model.shared.weight"] = source.outwards(ours[SOURCE], reads)
        if not (shared and config.tie_embeddings):
            tensors[TABLES[0]] = source.outwards(ours[SOURCE], reads)
            tensors[TABLES[1]] = target.outwards(table, writes)
            tensors["lm_head.weight"] = target.outwards(ours.get(PROJECTION, table), writes)
        pad, apart = len(target.names) - 1, source.names != target.names
        ids = {"eos_token_id": 0, "forced_eos_token_id": 0, "decoder_start_token_id": pad}
        ids["pad_token_id"] = min(pad, len(source.names) - 1)  # which must lie within both tables
        theirs = {
            "architectures": ["MarianMTModel"],
            "model_type": "marian",
            "vocab_size": len(source.names),
            "decoder_vocab_size": len(target.names),
            "d_model": config.embed_size,
            "encoder_layers": config.encoder_layers,
            "decoder_layers": options["decoder_layers"],
            "activation_function": options["activation"],
            "scale_embedding": config.scale_embeddings,
            "share_encoder_decoder_embeddings": shared,
            "tie_word_embeddings": config.tie_embeddings,
            "max_position_embeddings": MAX_PIECES,
        }
        for stack in "encoder", "decoder":
            theirs[f"{stack}_attention_heads"] = options["heads"]
            theirs[f"{stack}_ffn_dim"] = options["feedforward_size"]
        tokenizer = {"tokenizer_class": "MarianTokenizer", "separate_vocabs": apart}
        files = {
            "config.json": theirs | ids,
            "generation_config.json": ids | {"suppress_tokens": target.unwritable(writes)},
            "source.spm": reads.model,
            "target.spm": writes.model,
            "vocab.json": {name: i for i, name in enumerate(source.names)},
            "tokenizer_config.json": tokenizer | dict(zip(LANGUAGES, metadata.languages)),
        }
        if apart:
            files["target_vocab.json"] = {name: i for i, name in enumerate(target.names)}
        return tensors, files

    def names(self, config: ModelConfig) -> Iterator[tuple[str, list[str]]]:
        for stack, depth, sublayers in [
            ("encoder", config.encoder_layers, [ATTENTION, FEED_FORWARD]),
            ("decoder", self.options(config)["decoder_layers"], [ATTENTION, CROSS, FEED_FORWARD]),
        ]:
            for n in range(depth):
                theirs = f"model.{stack}.layers.{n}"
                for sublayer, norm, path, matrices in sublayers:
                    ours = f"{stack}.{n}.{sublayer}"
                    yield f"{ours}.norm.gain", [f"{theirs}.{norm}_layer_norm.weight"]
                    yield f"{ours}.norm.bias", [f"{theirs}.{norm}_layer_norm.bias"]
                    for matrix, parts in matrices.items():
                        for kind in "weight", "bias":
                            stacked = [f"{theirs}.{path.format(p)}.{kind}" for p in parts.split()]
                            yield f"{ours}.f.{matrix}.{kind}", stacked
