"""T5, Flan-T5 and mT5 as transformers stores them.

Their tied table E gives the logits E h / sqrt(d). We store E / sqrt(d) and scale the embeddings,
as our own Transformer does. That is the same function, with weights of a size that Adam can move.
"""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from scratchnmt.corpus.languages import language_code
from scratchnmt.errors import UserError
from scratchnmt.exchange.family import (
    PROJECTION,
    SOURCE,
    Family,
    Settings,
    Tensors,
    Vocabulary,
    require,
)
from scratchnmt.exchange.hub import Repository
from scratchnmt.layers.rms_norm import EPSILON
from scratchnmt.models import ModelConfig
from scratchnmt.storage.folder import Metadata
from scratchnmt.text.published import PublishedTokenizer
from scratchnmt.text.subwords import load_processor

log = logging.getLogger("scratchnmt")

OPTIONS = {
    "heads": "num_heads",
    "head_size": "d_kv",
    "feedforward_size": "d_ff",
    "decoder_layers": "num_decoder_layers",
    "buckets": "relative_attention_num_buckets",
    "max_distance": "relative_attention_max_distance",
}
"""Ours, and their names in config.json."""


def pieces_of(model: bytes) -> list[str]:
    processor = load_processor(model)
    return list(processor.id_to_piece(list(range(len(processor)))))


class T5Family(Family):
    arch = "t5"

    def check(self, theirs: Settings) -> None:
        require(theirs, "feed_forward_proj", "relu", "gated-gelu")
        require(theirs, "layer_norm_epsilon", EPSILON)
        require(theirs, "decoder_start_token_id", 0, None)

    def vocabularies(self, files: Repository, theirs: Settings) -> tuple[Vocabulary, Vocabulary]:
        """After SentencePiece's own come the blanks of T5's pre-training, and then unused rows."""
        model = files.read("spiece.model")
        names = pieces_of(model)
        if names[:3] != ["<pad>", "</s>", "<unk>"]:
            raise ValueError("spiece.model does not begin with <pad>, </s> and <unk>")
        spare = theirs["vocab_size"] - len(names)
        blanks = files.settings("tokenizer_config.json", optional=True).get("extra_ids", 100)
        names += [f"<extra_id_{n}>" for n in reversed(range(min(blanks, spare)))]
        names += [f"<unused_{n}>" for n in range(spare - blanks)]
        if spare > 0 and "<s>" not in names:
            names[-1] = "<s>"  # a row that no text reads or writes, which becomes our <pad>
        return Vocabulary(model, names), Vocabulary(model, names)

    def prefix(self, theirs: Settings, source: Vocabulary, pair: Sequence[str] | None) -> str:
        prompts = {
            name.removeprefix("translation_").replace("_to_", "-"): task.get("prefix", "")
            for name, task in (theirs.get("task_specific_params") or {}).items()
            if name.startswith("translation_")
        }
        if not prompts:
            log.info("The model's configuration has no prompt. If it needs one, give --prefix.")
            return ""
        for wanted in ("-".join(pair), "-".join(map(language_code, pair))) if pair else ():
            if wanted in prompts:
                return str(prompts[wanted])
        raise UserError(
            f"This model has prompts for {', '.join(prompts)}. Give one of these as --pair, or add "
            'a prompt of your own, such as --prefix "translate English to Spanish: ".'
        )

    def read(
        self, theirs: Settings, tensors: Tensors, source: Vocabulary, target: Vocabulary
    ) -> tuple[ModelConfig, Tensors]:
        d, table = theirs["d_model"], tensors.pop("shared.weight")
        head = tensors.pop("lm_head.weight", table)
        is_t5 = theirs["model_type"] == "t5"
        scaled = theirs.get("scale_decoder_outputs", is_t5 and theirs.get("tie_word_embeddings", 1))
        tied = np.array_equal(head, table)
        own = {ours: theirs[name] for ours, name in OPTIONS.items() if theirs.get(name)}
        own = {"decoder_layers": theirs["num_layers"], "share_embeddings": True} | own
        own["gated"] = any(".wi_0." in name for name in tensors)
        size = len(source.tokenizer())
        config = ModelConfig(
            *(size, size, self.arch, d),
            encoder_layers=theirs["num_layers"],
            tie_embeddings=tied,
            scale_embeddings=bool(scaled or not tied),
            own=own,
        )
        ours = self.blocks_in(config, tensors)
        ours[SOURCE] = source.inwards(table) / (d**0.5 if config.scale_embeddings else 1)
        if not tied:
            ours[PROJECTION] = target.inwards(head) / (d**0.5 if scaled else 1)
        return config, ours

    def write(self, metadata: Metadata, ours: Tensors) -> tuple[Tensors, dict[str, Any]]:
        config, tokenizer = metadata.model, metadata.source
        assert isinstance(tokenizer, PublishedTokenizer)
        d, options, names = config.embed_size, self.options(config), pieces_of(tokenizer.model)
        known = set(names)
        names += [name for name in [*tokenizer.names[4:], "<s>"] if name not in known]
        vocabulary, tensors = Vocabulary(tokenizer.model, names), self.blocks_out(config, ours)
        scale = d**0.5 if config.scale_embeddings else 1
        tensors["shared.weight"] = vocabulary.outwards(ours[SOURCE], tokenizer) * scale
        tied = config.tie_embeddings and config.scale_embeddings
        if not tied:
            head = ours.get(PROJECTION, ours[SOURCE])
            tensors["lm_head.weight"] = vocabulary.outwards(head, tokenizer)
        task = "translation_{}_to_{}".format(*metadata.languages)
        ids = {"pad_token_id": 0, "eos_token_id": 1, "decoder_start_token_id": 0}
        theirs = {name: options[option] for option, name in OPTIONS.items()} | {
            "architectures": ["T5ForConditionalGeneration"],
            "model_type": "t5",
            "vocab_size": len(names),
            "d_model": d,
            "d_kv": options["head_size"] or d // options["heads"],
            "num_layers": config.encoder_layers,
            "feed_forward_proj": "gated-gelu" if options["gated"] else "relu",
            "tie_word_embeddings": tied,
            "task_specific_params": {task: {"prefix": tokenizer.prefix}},
        }
        blanks = sum(name.startswith("<extra_id_") for name in names if name not in known)
        return tensors, {
            "config.json": theirs | ids,
            "generation_config.json": ids | {"suppress_tokens": vocabulary.unwritable(tokenizer)},
            "spiece.model": tokenizer.model,
            "tokenizer_config.json": {"tokenizer_class": "T5Tokenizer", "extra_ids": blanks},
        }

    def names(self, config: ModelConfig) -> Iterator[tuple[str, list[str]]]:
        options = self.options(config)
        yield "encoder_norm.gain", ["encoder.final_layer_norm.weight"]
        yield "output.norm.gain", ["decoder.final_layer_norm.weight"]
        inner = "wi_0 wi_1" if options["gated"] else "wi"
        attention = "attention", "SelfAttention", {"qkv": "q k v", "output": "o"}
        cross = "cross", "EncDecAttention", {"q": "q", "kv": "k v", "output": "o"}
        feed_forward = "feed_forward", "DenseReluDense", {"first": inner, "second": "wo"}
        for stack, depth, sublayers in [
            ("encoder", config.encoder_layers, [attention, feed_forward]),
            ("decoder", options["decoder_layers"], [attention, cross, feed_forward]),
        ]:
            table = f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
            yield f"{stack}.0.attention.f.attention.positions.table", [table]
            for n in range(depth):
                for place, (sublayer, module, matrices) in enumerate(sublayers):
                    ours, theirs = f"{stack}.{n}.{sublayer}", f"{stack}.block.{n}.layer.{place}"
                    yield f"{ours}.norm.gain", [f"{theirs}.layer_norm.weight"]
                    for matrix, parts in matrices.items():
                        stacked = [f"{theirs}.{module}.{part}.weight" for part in parts.split()]
                        yield f"{ours}.f.{matrix}.weight", stacked
