"""An entry as HTML: its equations from the notes, its code from the source, and its values."""

from collections.abc import Iterable, Iterator
from html import escape
from itertools import groupby

from scratchnmt.layers import Parameter
from scratchnmt.study.explain.citations import Quotation, quote
from scratchnmt.study.explain.explanation import Explanation
from scratchnmt.study.explain.outline import Entry
from scratchnmt.study.notes.catalogue import formulas
from scratchnmt.study.notes.markup import coloured, formula, inline, mathml


def prose(text: str) -> str:
    """Text in which $...$ is mathematics."""
    parts = text.split("$")
    return "".join(inline(part) if odd % 2 else escape(part) for odd, part in enumerate(parts))


def shape(sizes: tuple[int, ...]) -> str:
    return "\u00a0×\u00a0".join(f"{size:,}" for size in sizes) or "a number"


def code_html(quotations: Iterable[Quotation]) -> Iterator[str]:
    for (file, function), group in groupby(quotations, lambda each: (each.file, each.function)):
        lines = {number: text for each in group for number, text in each.lines.items()}
        yield f'<figure class="code" data-file="{escape(file)}">'
        yield f"<figcaption>{escape(file)} · {escape(function)}</figcaption>"
        for number, text in sorted(lines.items()):
            yield f'<pre data-line="{number}"><code>{coloured(text)}</code></pre>'
        yield "</figure>"


def value_html(found: Explanation, name: str, symbol: str) -> str:
    """A frame, which the scripts fill. The symbol is HTML."""
    kind = found.values.kinds()[name]
    sizes = getattr(found.values, kind)[name].shape[kind != "once" :]
    return (
        f'<div class="value"><div class="symbol">{symbol}<span class="shape">{shape(sizes)}</span>'
        f'</div><div data-value="{escape(name)}"></div></div>'
    )


def weights_html(found: Explanation, entry: Entry) -> Iterator[str]:
    layers = dict(found.model.sublayers())
    for name, symbol in entry.weights.items():
        path, _, attribute = name.rpartition(".")
        parameter: Parameter = getattr(layers[f"{path}."], attribute)
        yield f"<li>{mathml(symbol)} is <code>{name}</code>, {shape(parameter.value.shape)}</li>"


def entry_html(found: Explanation, entry: Entry) -> str:
    written = "".join(formula(formulas()[number].latex, number) for number in entry.equations)
    code = "".join(code_html(map(quote, entry.code)))
    values = "".join(value_html(found, name, mathml(s)) for name, s in entry.values.items())
    return (
        f'<article class="equation"><div class="theory">{written}<p>{prose(entry.says)}</p>'
        f'<ul class="weights">{"".join(weights_html(found, entry))}</ul></div>'
        f'<div class="practice">{code}{values}</div></article>\n'
    )
