"""What a model's vocabularies would give away of its training text, if it were packed."""

from pathlib import Path

from scratchnmt.errors import UserError
from scratchnmt.storage.folder import Metadata
from scratchnmt.text.conventions import rare_words
from scratchnmt.text.privacy import COMMON, private_pieces
from scratchnmt.text.slots import SlotTokenizer
from scratchnmt.text.tokenizer_base import BYTE_PIECES, SPECIAL_PIECES, Tokenizer
from scratchnmt.training.data.cache import cache_if_kept


def refuse_if_leaky(place: Path, metadata: Metadata) -> None:
    """Without the model's cache, nothing that its vocabularies list can be shown to be common."""
    if metadata.training.get("shareable_vocabularies"):
        return
    source, target, cache = metadata.source, metadata.target, cache_if_kept(place)
    sources = cache.train.source.decoded(source) if cache else []
    targets = cache.train.target.decoded(target) if cache else []
    pieces = private_pieces(_learnt(source) | _learnt(target), [sources, targets])
    checksums = 0
    if isinstance(source, SlotTokenizer):
        checksums = rare_words(source.conventions, sources)
    if not pieces and not checksums:
        return
    what = f"{len(pieces):,} pieces" + (f" and {checksums:,} words" if checksums else "")
    why = f"that are long or in fewer than {COMMON} training sentences"
    if not cache:
        why = "that may be private, and it has no training text to check them against"
    raise UserError(
        f"{place} lists {what} {why}. Anyone with the file could read them.\n"
        "Train it again with --tokenizer bpe, or add --allow-rare-words if the text is public."
    )


def _learnt(tokenizer: Tokenizer) -> set[str]:
    inner = tokenizer.inner if isinstance(tokenizer, SlotTokenizer) else tokenizer
    return inner.table.keys() - {*SPECIAL_PIECES, *BYTE_PIECES}
