"""What a model, and each model from which it was fine-tuned, has trained on and has held out."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from scratchnmt.corpus.leakage import NO_PAIRS, History
from scratchnmt.corpus.reading import all_pairs, read_split
from scratchnmt.corpus.spec import data_spec, recorded
from scratchnmt.corpus.splits import load_corpus
from scratchnmt.errors import UserError
from scratchnmt.storage.folder import Metadata, read_metadata
from scratchnmt.text.pairs import Pairs
from scratchnmt.training.data.cache import cache_if_kept


def lineage(place: Path) -> Iterator[tuple[Path, Metadata]]:
    """The model and its ancestors, as far as they are still where they were."""
    places, vocabulary = [place.expanduser().resolve()], None
    for each in places:
        try:
            metadata = read_metadata(each)
        except UserError:
            return
        own = metadata.origin or metadata.source.to_bytes()  # an imported vocabulary may grow
        if own != (vocabulary := vocabulary or own):  # another model has taken its place
            return
        yield each, metadata
        parents = map(Path, metadata.training.get("began_with", {}).get("init_from", []))
        places += [parent for parent in parents if parent not in places]


def history_of(place: Path) -> History:
    """A packed model has none, and nor has a folder without both its cache and its corpus."""
    known = [_own_history(*model) for model in lineage(place)]
    return History(*(sum(split, NO_PAIRS) for split in zip(*known)))


def _own_history(place: Path, metadata: Metadata) -> History:
    spec, history = data_spec(recorded(metadata.training)), History()
    if place.is_file() or "fingerprint" not in metadata.training:
        return history
    if cache := cache_if_kept(place):
        train = Pairs(
            cache.train.source.decoded(metadata.source), cache.train.target.decoded(metadata.target)
        )
        history = History(train, Pairs(cache.dev_sources, cache.dev_targets))
    with suppress(UserError):  # the corpus has moved
        if not cache:
            corpus = load_corpus(spec, metadata.training["options"]["seed"])
            history = History(corpus.train, corpus.dev)
        return history._replace(test=all_pairs(read_split(spec, "test", metadata.languages)))
    return history
