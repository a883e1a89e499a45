"""Which entries a page has: those that the model's class lists, as far as they are true of it."""

import inspect
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from scratchnmt.errors import UserError
from scratchnmt.models import EncoderDecoder
from scratchnmt.study.explain.citations import Quotation, cited_object, source_lines
from scratchnmt.study.explain.explanation import Explanation
from scratchnmt.study.notes import catalogue

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

SECTIONS = "encoder", "decoder", "backward"


@dataclass
class Entry:
    """The top of equations.toml says what the fields mean."""

    says: str
    equations: list[str] = field(default_factory=list)
    code: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)
    weights: dict[str, str] = field(default_factory=dict)
    needs: list[str] = field(default_factory=list)
    layers: dict[str, str] = field(default_factory=dict)


@cache
def entries() -> dict[str, list[Entry]]:
    """The forms of each entry: the shared ones, and those that lie beside the notes."""
    files = Path(__file__).with_name("equations.toml"), *sorted(catalogue.FOLDER.glob("*.toml"))
    return {
        key: [Entry(**form) for form in forms]
        for file in files
        for key, forms in tomllib.loads(catalogue.read(file)).items()
    }


def is_ours(kind: type) -> bool:
    return kind.__module__.startswith("scratchnmt.")


def is_built_in(model: EncoderDecoder) -> bool:
    return all(is_ours(type(layer)) for _, layer in model.sublayers())


def is_overridden(citation: str, model: EncoderDecoder) -> bool:
    """Whether a citation names a method of a model, in whose place this model has another."""
    name = citation.split()[0]
    owner, _, method = name.rpartition(".")
    if ":" not in owner or not issubclass(cited_object(owner), EncoderDecoder):
        return False
    return getattr(type(model), method) is not cited_object(name)


def applies(entry: Entry, found: Explanation) -> bool:
    """Whether the run has the entry's values, and made them with the entry's code."""
    layers = {path[:-1]: layer for path, layer in found.model.sublayers() if path}
    ours = {path: type(layer).__name__ for path, layer in layers.items() if is_ours(type(layer))}

    def is_our_weight(name: str) -> bool:
        path, _, attribute = name.rpartition(".")
        return path in ours and hasattr(layers[path], attribute)

    return (
        {*entry.values, *entry.needs} <= found.values.kinds().keys()
        and all(map(is_our_weight, entry.weights))
        and all(ours.get(path) in names.split() for path, names in entry.layers.items())
        and not any(is_overridden(citation, found.model) for citation in entry.code)
    )


def outline(found: Explanation) -> dict[str, list[Entry]]:
    """For each section, the first form of each listed entry that applies."""
    listed = {section: found.model.EXPLAIN.get(section, "").split() for section in SECTIONS}
    if unknown := [key for keys in listed.values() for key in keys if key not in entries()]:
        raise UserError(
            f"{type(found.model).__name__}.EXPLAIN lists {unknown[0]}, which is no entry of the "
            f"page. The entries are {', '.join(entries())}."
        )
    firsts = {
        key: [form for form in entries()[key] if applies(form, found)][:1]
        for keys in listed.values()
        for key in keys
    }
    return {section: [e for key in keys for e in firsts[key]] for section, keys in listed.items()}


def own_code(model: EncoderDecoder) -> list[Quotation]:
    """The methods of the model and its layers that were written outside the package."""
    kinds = dict.fromkeys(kind for _, layer in model.sublayers() for kind in type(layer).__mro__)
    found = []
    for kind in kinds:
        methods = [] if is_ours(kind) else filter(inspect.isfunction, vars(kind).values())
        for method in map(inspect.unwrap, methods):
            with suppress(OSError):  # what was typed at Python's prompt has no source
                file = Path(method.__code__.co_filename).name
                found.append(Quotation(file, method.__qualname__, source_lines(method)))
    return found


def own_values(found: Explanation) -> list[str]:
    """The names that a user's own code has given to `show`, and that no entry knows."""
    known = {name for forms in entries().values() for e in forms for name in (*e.values, *e.needs)}
    return [
        name
        for name, kind in found.values.kinds().items()
        if name not in known and kind != "heads" and not name.endswith(".grad")
    ]
