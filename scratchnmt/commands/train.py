"""`scratchnmt train`."""

import sys
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import click

from scratchnmt.commands import flags
from scratchnmt.errors import quoted
from scratchnmt.options import OPTIONS, Option, flag

SECTIONS = {
    "Start here": "data pair out preset arch max_minutes resume",
    "The corpus": "train dev columns quoting encoding back_translate with_model max_train_length",
    "The run": "config init_from lora overwrite seed max_steps max_epochs patience",
    "The machine": "device precision kernels accumulate profile trust_code",
    "The model": "",
    "Vocabularies": "tokenizer vocab_size source_vocab_size joint_vocab spm raw",
    "Regularisation": """dropout embedding_dropout encoder_dropout word_dropout subword_sampling
        join_pairs copy_words label_smoothing consistency weight_decay averaging""",
    "The update": "batch_size batch_tokens loss_per optimizer lr clip_norm schedule warmup",
    "Validating and saving": "valid_every select_by log_every save_every",
    "The model's default search": "beam_size length_penalty max_length no_repeat_ngram tune_search",
}
"""The headings of `--help`. Any other flag, such as an architecture's own, is the model's."""


def as_flag(name: str, option: Option, note: str = "") -> click.Option:
    help, kind = option.help + note, type(option.default)
    if kind is bool:
        return click.Option([f"{flag(name)}/{flag('no_' + name)}"], default=None, help=help)
    if kind is str:
        return click.Option(
            [flag(name)], type=click.Choice(option.allowed) if option.allowed else str, help=help
        )
    metavar = "N" if kind is int else "X"
    return click.Option([flag(name)], type=kind, metavar=metavar, help=help)


class Train(click.Command):
    """Has a flag for each option, and for each that an architecture declares."""

    @cached_property
    def options(self) -> dict[str, click.Option]:
        from scratchnmt.models import ARCHITECTURES

        arch = click.Option(
            ["--arch"],
            metavar=f"[{'|'.join(ARCHITECTURES)}|FILE.py:Class]",
            help=OPTIONS["arch"].help,
            shell_complete=lambda _, __, start: [n for n in ARCHITECTURES if n.startswith(start)],
        )
        options = {"arch": arch}
        for kind in ARCHITECTURES.values():
            for name, option in kind.OPTIONS.items():
                owners = [arch for arch, other in ARCHITECTURES.items() if name in other.OPTIONS]
                note = f" For {', '.join(owners)}." if len(owners) < len(ARCHITECTURES) else ""
                options.setdefault(name, as_flag(name, option, note))
        return options | {
            name: as_flag(name, option) for name, option in OPTIONS.items() if name != "arch"
        }

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        *named, help = super().get_params(ctx)
        return [*named, *(self.options | ctx.meta.get("own", {})).values(), help]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records = {param.name: param.get_help_record(ctx) for param in self.get_params(ctx)[:-1]}
        sections = {
            title: [records.pop(name) for name in names.split()]
            for title, names in SECTIONS.items()
        }
        for title, rows in (sections | {"The model": list(records.values())}).items():
            with formatter.section(title):
                formatter.write_dl(list(filter(None, rows)))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A user's class may have flags too, so its file is read before the other flags are."""
        from scratchnmt.models import architecture

        words = [part for word in args for part in word.split("=", word.startswith("--"))]
        for arch in (value for word, value in pairwise(words) if word == "--arch"):
            if Path(arch.rpartition(":")[0]).expanduser().is_file() and not ctx.resilient_parsing:
                own = architecture(arch).OPTIONS
                ctx.meta["own"] = {name: as_flag(name, option) for name, option in own.items()}
        return super().parse_args(ctx, args)


@click.command(cls=Train)
@flags.corpora
@flags.once(
    "--back-translate",
    type=flags.PATH,
    metavar="FILE",
    help="Text in the target language, from which --with makes synthetic pairs.",
)
@click.option(
    "--with", "with_model", type=flags.PATH, metavar="MODEL", help="A model of the other direction."
)
@click.option(
    "--spm", **flags.TWO_FILES, help="Your own SentencePiece models, as the vocabularies."
)
@click.option("--out", type=flags.PATH, metavar="MODEL", help="Default: a new folder under runs/.")
@click.option("--preset", type=click.Choice(["small", "course", "best"]), help="Default: small.")
@flags.once("--config", type=flags.PATH, metavar="FILE.toml", help="Options, named as the flags.")
@click.option("--resume", is_flag=True, help="Go on with the run in --out, if there is one.")
@click.option("--overwrite", is_flag=True, help="Replace the run in --out.")
@click.option("--init-from", type=flags.PATH, metavar="MODEL", help="Fine-tune this model.")
@click.option(
    "--profile", is_flag=True, help="Print where a step's time goes, instead of training."
)
@flags.device
def command(**given: Any) -> None:
    """Train a model.

    With no data named, a built-in synthetic corpus is used. A flag beats the config file, which
    beats the preset.
    """
    from scratchnmt.training.api import train
    from scratchnmt.training.interrupts import Interrupted
    from scratchnmt.training.parallel import join_group

    leader = join_group().rank == 0  # what `train` raises, it raises in every process
    try:
        folder = train(**{name: value for name, value in given.items() if value != ()})
    except Interrupted as stop:
        if leader:
            click.echo(stop, err=True)
        sys.exit(128 + stop.number)
    except (Exception, KeyboardInterrupt):
        if leader:
            raise
        sys.exit(1)
    if leader and folder:
        show_result(folder)


def show_result(folder: Path) -> None:
    """Say what to try next. The demo also shows what it has learnt."""
    from scratchnmt.corpus.spec import data_spec, recorded
    from scratchnmt.corpus.splits import load_split
    from scratchnmt.decoding.metrics import bleu
    from scratchnmt.decoding.translator import load
    from scratchnmt.storage.folder import read_metadata

    metadata = read_metadata(folder)
    spec = data_spec(recorded(metadata.training))
    model = quoted(folder) + (" --trust-code" if metadata.code else "")
    if not spec.is_demo:
        click.echo(f"Next: scratchnmt translate {model} -i FILE", err=True)
        return
    test = load_split(spec, "test", 0)
    translations = load(folder, device="cpu", trust_code=True).translate(test.source)
    for source, translation in list(zip(test.source, translations))[:5]:
        click.echo(f"{source}\n    {translation}")
    click.echo(
        f"BLEU {bleu(translations, test.target):.1f} on {len(test)} unseen synthetic sentences."
    )
    program = quoted(sys.argv[0]) if Path(sys.argv[0]).stem == "scratchnmt" else "scratchnmt"
    click.echo(f"Next: {program} translate {model} -t {quoted(test.source[5])}")
