"""All the notes as one web page, with their figures and the code that they link to."""

import base64
import mimetypes
import posixpath
import re
from collections.abc import Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from scratchnmt import __version__
from scratchnmt.study.notes import markup
from scratchnmt.study.notes.catalogue import CONTENTS, FOLDER, PACKAGE, read, title

INLINE_MATHS = re.compile(r"\$`([^`\n]+)`\$")
DISPLAY_MATHS = re.compile(r"(.*?)(?:\\qquad \(([\d.]+)\))?\s*", re.DOTALL)
LANGUAGES = {".py": "python", ".cu": "cuda", ".cuh": "cuda"}


class Words(NamedTuple):
    language: str
    contents: str


WORDS = {"en": Words("English", "All notes"), "zh": Words("中文", "全部笔记")}


def address(note: Path) -> str:
    """A note's path in the repository, which is its name within the page too."""
    return f"derivations/{note.relative_to(FOLDER).as_posix()}"


def installed(name: str) -> Path | None:
    """The file for a path in the repository. Tests and the manual are not installed."""
    top, _, rest = name.partition("/")
    folder = {"derivations": FOLDER, "scratchnmt": PACKAGE}.get(top)
    return folder / rest if folder and (folder / rest).is_file() else None


def read_maths(state: StateInline, silent: bool) -> bool:
    """The parser's rule for GitHub's inline mathematics."""
    match = INLINE_MATHS.match(state.src, state.pos, state.posMax)
    if match:
        if not silent:
            state.push("maths", "math", 0).content = match[1]
        state.pos = match.end()
    return bool(match)


def write_maths(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    return markup.inline(tokens[index].content)


def write_fence(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    language, content = tokens[index].info, tokens[index].content
    if language == "math" and (match := DISPLAY_MATHS.fullmatch(content)):
        return markup.formula(*match.groups())
    return f"<pre><code>{markup.coloured(content, language or 'text')}</code></pre>\n"


def parser() -> MarkdownIt:
    markdown = MarkdownIt().enable("table")
    markdown.inline.ruler.before("backticks", "maths", read_maths)
    markdown.add_render_rule("maths", write_maths)
    markdown.add_render_rule("fence", write_fence)
    return markdown


def note_html(markdown: MarkdownIt, note: Path, sources: dict[str, Path]) -> str:
    """A note with its figures inside. The source files that it links to are added to `sources`."""
    tokens = markdown.parse(read(note))
    for token in (child for block in tokens for child in block.children or []):
        target = str(token.attrs.get("href") or token.attrs.get("src") or "")
        if not target or "://" in target:
            continue
        name = posixpath.normpath(f"{address(note)}/../{target.partition('#')[0]}")
        path = installed(name)
        if path and token.type == "image":
            content = base64.b64encode(path.read_bytes()).decode()
            token.attrs["src"] = f"data:{mimetypes.types_map[path.suffix]};base64,{content}"
        elif path and path.suffix in (".md", *LANGUAGES):
            token.attrs["href"] = f"#{name}"
            if path.suffix in LANGUAGES:
                sources[name] = path
        else:
            token.attrs = {"title": f"{name} is in the repository"}
    return markdown.renderer.render(tokens, markdown.options, {})


def link(note: Path, text: str, attributes: str = "") -> str:
    return f'<a href="#{address(note)}" {attributes}>{escape(text)}</a>'


def language_of(note: Path) -> str:
    return "en" if note.parent == FOLDER else note.parent.name


def top_bar(note: Path) -> str:
    """Links to the contents, and to the same note in each other language that has it."""
    language = language_of(note)
    links = [link(note.with_name(CONTENTS.name), WORDS[language].contents)]
    for other in [FOLDER / note.name, *sorted(FOLDER.glob(f"*/{note.name}"))]:
        if (code := language_of(other)) != language:
            links.append(link(other, WORDS[code].language, f'lang="{code}" hreflang="{code}"'))
    return f"<nav>{''.join(links)}</nav>"


def neighbours(note: Path) -> str:
    """Links to the previous and the next note of its language. The contents come first."""
    order = [note.with_name(CONTENTS.name), *sorted(note.parent.glob("[0-9]*.md"))]
    place = order.index(note)
    links = [link(each, f"← {title(each)}", 'rel="prev"') for each in order[:place][-1:]]
    links += [link(each, f"{title(each)} →", 'rel="next"') for each in order[place + 1 :][:1]]
    return f'<nav class="neighbours">{"".join(links)}</nav>'


def book(first: Path) -> str:
    """The page, opened at the note `first`. Its style shows one article at a time."""
    markdown, articles = parser(), []
    sources: dict[str, Path] = {}
    for note in sorted(FOLDER.rglob("*.md")):
        opens = " data-first" * (note == first)
        articles.append(
            f'<article id="{address(note)}" lang="{language_of(note)}"{opens}>\n'
            f"{top_bar(note)}{note_html(markdown, note, sources)}{neighbours(note)}</article>"
        )
    bar = f"<nav>{link(CONTENTS, WORDS['en'].contents)}</nav>"
    for name, path in sources.items():
        code = markup.coloured(read(path), LANGUAGES[path.suffix])
        articles.append(
            f'<article id="{name}">{bar}<h1>{name}</h1><pre><code>{code}</code></pre></article>'
        )
    return Template(read(Path(__file__).with_name("book.html"))).substitute(
        title=escape(title(first)),
        style=markup.STYLE + read(Path(__file__).with_name("book.css")),
        articles="\n".join(articles),
        version=__version__,
    )
