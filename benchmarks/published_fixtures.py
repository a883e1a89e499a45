"""Writes tests/data/published: tiny random models, with what transformers computes for them.

python benchmarks/published_fixtures.py tests/data/published
"""

import io
import json
from functools import partial
from pathlib import Path

import click
import sentencepiece
import torch
import transformers
from safetensors.torch import save_file

SOURCES = [
    "A small dog runs over the green hill, and the old man walks slowly behind it.",
    "Two cats sleep.",
    "Señor 猫 waves",
]
TARGETS = [
    "Ein kleiner Hund rennt über den grünen Hügel, und der alte Mann geht hinterher.",
    "Zwei Katzen schlafen.",
    "Er winkt.",
]
PROMPT = "translate English to German: "


def sentencepiece_model(lines: list[str], **ids: int) -> tuple[bytes, list[str]]:
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(line.replace("ñ", "n").replace("猫", "") for line in lines),
        model_writer=model,
        vocab_size=70,
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        minloglevel=2,
        **ids,
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return model.getvalue(), processor.id_to_piece(list(range(len(processor))))


def t5(folder: Path, **changes):
    text = [*SOURCES, *TARGETS, PROMPT]
    model, pieces = sentencepiece_model(text, pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    (folder / "spiece.model").write_bytes(model)
    tokenizer = {"tokenizer_class": "T5Tokenizer", "extra_ids": 2}
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer))
    config = transformers.T5Config(
        vocab_size=len(pieces) + 4,
        **{"d_model": 8, "d_ff": 6, "num_heads": 2, "num_layers": 2, "decoder_start_token_id": 0},
        task_specific_params={"translation_en_to_de": {"prefix": PROMPT}},
        **changes,
    )
    model = transformers.T5ForConditionalGeneration(config)
    if not config.scale_decoder_outputs:  # as in Flan-T5, whose output has a matrix of its own
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    return model, PROMPT


def flan(folder: Path):
    gated = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    return t5(folder, d_kv=3, num_decoder_layers=1, **gated)


def marian(folder: Path):
    pieces = ["</s>", "<unk>", ">>deu<<", ">>fra<<"]
    for side, lines in ("source", SOURCES), ("target", TARGETS):
        model, own = sentencepiece_model(lines)
        (folder / f"{side}.spm").write_bytes(model)
        pieces += [piece for piece in own if piece not in [*pieces, "<s>"]]
    table = {piece: i for i, piece in enumerate([*pieces, "<pad>"])}
    (folder / "vocab.json").write_text(json.dumps(table))
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "MarianTokenizer"}')
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 6}
    config = transformers.MarianConfig(
        **{f"{stack}_{key}": n for stack in ("encoder", "decoder") for key, n in sizes.items()},
        **{"d_model": 8, "activation_function": "swish", "scale_embedding": True},
        **dict.fromkeys(["vocab_size", "decoder_vocab_size"], len(table)),
        **dict.fromkeys(["pad_token_id", "decoder_start_token_id"], table["<pad>"]),
    )
    model = transformers.MarianMTModel(config)
    model.final_logits_bias.normal_()
    return model, ">>deu<< "


def rms_norm(module, x):
    """T5LayerNorm rounds to float32 even in a float64 model, which moves gradients by 1e-5."""
    return torch.nn.functional.rms_norm(x, x.shape[-1:], module.weight, module.variance_epsilon)


def write(folder: Path, make) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    model, prefix = make(folder)
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter.data.normal_(1.0 if parameter.ndim == 1 else 0.0, 0.4)
    model.save_pretrained(folder)
    (folder / "generation_config.json").unlink()

    # transformers holds two things fixed that we train: Marian's bias, and the lookup of its start.
    model, trained = model.double().eval(), dict(model.named_parameters())
    for name, buffer in model.named_buffers():
        if name == "final_logits_bias":
            trained[name] = buffer.requires_grad_()
    for module in model.modules():
        if isinstance(module, torch.nn.Embedding):
            module.padding_idx = None
        if type(module).__name__ == "T5LayerNorm":
            module.forward = partial(rms_norm, module)

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    expected = []
    for source, target in zip(SOURCES, TARGETS):
        batch = tokenizer([prefix + source], text_target=[target], return_tensors="pt")
        total = -model(**batch).loss * batch["labels"].numel()
        (-total).backward()
        pieces = [tokenizer.convert_ids_to_tokens(batch[key][0]) for key in ("input_ids", "labels")]
        expected.append({"pair": [source, target], "pieces": pieces, "score": total.item()})
    (folder / "expected.json").write_text(json.dumps(expected))
    gradients = {name: tensor.grad for name, tensor in trained.items() if tensor.grad is not None}
    save_file(gradients, folder / "gradients.safetensors")


@click.command()
@click.argument("out", type=click.Path(path_type=Path))
def main(out: Path) -> None:
    write(out / "t5", lambda folder: t5(folder, d_kv=4))
    write(out / "flan", flan)
    write(out / "marian", marian)


if __name__ == "__main__":
    main()
