"""From a published model to a model folder."""

from pathlib import Path

import numpy as np

from scratchnmt.corpus.languages import language_code, parse_pair
from scratchnmt.errors import UserError
from scratchnmt.exchange.family import Family
from scratchnmt.exchange.hub import Repository
from scratchnmt.exchange.marian import LANGUAGES, MarianFamily
from scratchnmt.exchange.t5 import T5Family
from scratchnmt.models import ARCHITECTURES, build_model
from scratchnmt.options import check_values
from scratchnmt.storage.files import MALFORMED, write_tensors
from scratchnmt.storage.folder import Metadata, SearchDefaults, read_metadata, write_metadata
from scratchnmt.storage.layout import CONFIG, WEIGHTS
from scratchnmt.storage.lock import lock_folder
from scratchnmt.storage.staging import install, staging

FAMILIES: dict[str, Family] = {"t5": T5Family(), "mt5": T5Family(), "marian": MarianFamily()}
"""By the `model_type` of their config.json."""
SEARCH = SearchDefaults(beam_size=4, length_penalty=1.0, length_ratio=1.2)


def import_model(
    name: str,
    out: Path,
    pair: str | None = None,
    prefix: str | None = None,
    overwrite: bool = False,
) -> Metadata:
    """Make the model folder `out` from a folder of transformers', or from a name on the Hub."""
    languages, out = parse_pair(pair) if pair is not None else None, out.expanduser()
    with lock_folder(out, may_exist=overwrite), staging(out) as new:
        files = Repository(name)
        try:
            convert(files, new, languages, prefix)
        except (*MALFORMED, IndexError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise UserError(f"{name} is incomplete or damaged: {cause}.") from error
        metadata = read_metadata(new)
        install(out)
    return metadata


def convert(
    files: Repository, folder: Path, languages: tuple[str, str] | None, prefix: str | None
) -> None:
    theirs = files.settings(CONFIG)
    if (family := FAMILIES.get(kind := str(theirs.get("model_type", "unknown")))) is None:
        raise UserError(
            f"The architecture of {files.name} is {kind}, and only {', '.join(FAMILIES)} can be "
            "imported."
        )
    family.check(theirs)
    source, target = family.vocabularies(files, theirs)
    if prefix is None:
        prefix = family.prefix(theirs, source, languages)
    told = files.settings("tokenizer_config.json", optional=True)
    first, second = (language_code(told.get(key) or key.removesuffix("_lang")) for key in LANGUAGES)
    if languages and first != second and [second, first] == list(map(language_code, languages)):
        raise UserError(f"{files.name} translates from {first} to {second}. Turn --pair round.")
    languages = languages or (first, second)

    config, tensors = family.read(theirs, files.tensors(), source, target)
    check_values(config.own, ARCHITECTURES[config.arch].OPTIONS)
    for path, parameter in build_model(config).parameters().items():
        if tensors[path].shape != parameter.value.shape:
            raise ValueError(f"the weights for {path} do not fit {CONFIG}")
        if not np.isfinite(tensors[path]).all():
            raise ValueError(f"the weights for {path} are not finite")
    # `evaluate` takes its default direction from the pair, and `pack` need not fear for the pieces.
    training = {"data": {"pair": "-".join(languages)}, "shareable_vocabularies": True}
    tokenizers = source.tokenizer(prefix), target.tokenizer()
    metadata = Metadata(config, *tokenizers, languages, SEARCH, training, origin=files.origin())
    write_metadata(folder, metadata)
    write_tensors(folder / WEIGHTS, tensors)
