"""Assembling the page: one file, with its styles, scripts and numbers inside."""

import base64
import hashlib
import json
import os
from html import escape
from pathlib import Path
from string import Template

from scratchnmt import __version__
from scratchnmt.storage.files import replacing
from scratchnmt.study.explain.data import UNITS, page_data
from scratchnmt.study.explain.equations import code_html, entry_html, value_html
from scratchnmt.study.explain.explanation import Explanation
from scratchnmt.study.explain.outline import is_built_in, outline, own_code, own_values
from scratchnmt.study.notes import markup

STYLES = "page.css", "figures.css", "equations.css"
SCRIPTS = "figures.js", "map.js", "tree.js", "page.js"
LONG = 24  # pieces; a longer sentence is set in smaller type

OVERVIEW = "p", "loss", "context"
"""Values that the page draws outside the entries, if the run has them."""


def asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def fill(template: str, html: dict[str, str], **text: object) -> str:
    """Put `html` into a template as it is, and all else as text."""
    escaped = {name: escape(str(value)) for name, value in text.items()}
    return Template(asset(template)).substitute(html | escaped)


def signed(number: float, form: str) -> str:
    """With a true minus sign."""
    return format(number, form).replace("-", "−")


def backward_html(found: Explanation, equations: str) -> str:
    if found.check is None:
        return asset("no-backward.html")
    piece, unit, weight, above, below, verdict = found.check
    return fill(
        "backward.html",
        {"equations": equations},
        loss=f"{abs(found.log_likelihood):.6f}",
        piece=found.metadata.source.pieces([piece])[0],
        name=f"{verdict.tensor}[{piece}, {unit}]",
        weight=signed(weight, ".6f"),
        step=f"{verdict.step:.5f}",
        above=f"{above:.12f}",
        below=f"{below:.12f}",
        numeric=signed(verdict.numeric[0], ".9g"),
        analytic=signed(verdict.analytic[0], ".9g"),
        verdict="agree" if verdict.agrees else "disagree",
        distance=signed(verdict.distance, ".1e"),
    )


def own_html(found: Explanation, names: list[str]) -> str:
    values = (value_html(found, name, f"<code>{escape(name)}</code>") for name in names)
    code = code_html(own_code(found.model))
    return fill("own.html", {"values": "".join(values), "code": "".join(code)})


def features(found: Explanation) -> str:
    """The classes of the page's body, by which its styles hide what does not apply."""
    values, attends = found.values, "alpha" in found.values.source or bool(found.values.heads)
    applies = {
        "attention": attends,
        "context": not attends and "context" in values.once,
        "blind": not attends and "context" not in values.once,
        "target": found.target is not None,
        "raw": found.usual != found.translation.text,
        "several": found.sentences > 1,
        "states": found.reach is not None and found.reach.states is not None,
        "own": not is_built_in(found.model),
        "long": len(found.translation.source_ids) > LONG,
    }
    return " ".join(name for name in applies if applies[name])


def render(found: Explanation) -> str:
    """The page. Its policy lets the browser run our script alone, and fetch nothing."""
    parts, config, built_in = outline(found), found.model.config, is_built_in(found.model)
    html = {part: "".join(entry_html(found, e) for e in parts[part]) for part in parts}
    own = [] if built_in else own_values(found)
    wanted = {
        *OVERVIEW,
        *own,
        *(name for part in parts.values() for e in part for name in e.values),
    }
    names = [name for name in found.values.kinds() if name in wanted]
    uses_h = "hidden_size" not in getattr(found.model, "UNUSED", {})
    options = (f"{name.replace('_', '-')} {value}" for name, value in config.own.items())
    data = json.dumps(page_data(found, names), ensure_ascii=False, separators=(",", ":"))
    script = '"use strict";\n' + "\n".join(map(asset, SCRIPTS))
    html |= {
        "backward": backward_html(found, html["backward"]),
        "own": "" if built_in else own_html(found, own),
        "style": "\n".join([markup.STYLE, *map(asset, STYLES)]),
        "script": script,
        "data": data.replace("<", r"\u003c"),  # so that no piece can close the element
    }
    return fill(
        "page.html",
        html,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        features=features(found),
        architecture=" · ".join([config.arch, *options]),
        sizes=f"e = {config.embed_size}" + f", h = {config.hidden_size}" * uses_h,
        parameters=f"{sum(p.value.size for p in found.model.parameters().values()):,}",
        source_language=found.metadata.languages[0],
        target_language=found.metadata.languages[1],
        source_vocabulary=f"{config.source_vocab:,}",
        target_vocabulary=f"{config.target_vocab:,}",
        sentence=found.sentence,
        translation=found.translation.text,
        usual=found.usual,
        several=found.caveat,
        whole=found.whole,
        log_probability=signed(found.translation.log_probability, ".6f"),
        score=signed(found.translation.score, ".6f"),
        target=found.target or "",
        log_likelihood=signed(found.log_likelihood, ".6f"),
        followed="translation" if found.target is None else "target",
        beam_size=found.search.beam_size,
        length_penalty=f"{found.search.length_penalty:g}",
        units=UNITS,
        version=__version__,
    )


class Page:
    """An explanation as a web page. A notebook shows it under the cell that returns it."""

    def __init__(self, explanation: Explanation) -> None:
        self.explanation, self.html = explanation, render(explanation)

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(Path(path).expanduser()) as draft:
            draft.write_text(self.html, encoding="utf-8")

    def __repr__(self) -> str:
        return f"<Page: {self.explanation.sentence} -> {self.explanation.translation.text}>"

    def _repr_html_(self) -> str:
        """In a frame, so that the styles and the keys of the page and the notebook do not mix."""
        return (
            f'<iframe srcdoc="{escape(self.html)}" sandbox="allow-scripts" '
            'title="scratchnmt explain" style="width: 100%; height: 720px; border: 0"></iframe>'
        )
