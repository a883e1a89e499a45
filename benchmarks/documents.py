"""Whether real files survive translation: the manual, the notes as HTML, and a folder of PO files.

    python benchmarks/documents.py PO_FOLDER [--model MODEL]

PO_FOLDER may be Django's package. Without a model, the translator returns its input, and then again
in capitals, since a segment that comes back unchanged is not rewritten at all. With a model from
English, the PO files of its target language are used. This needs polib, html5lib and msgfmt.
"""

import logging
import subprocess
from collections import Counter
from pathlib import Path

import click
import html5lib
import polib
import regex
from markdown_it import MarkdownIt

import scratchnmt
from scratchnmt.documents import parse
from scratchnmt.documents.segments import MISFIT
from scratchnmt.study.notes.book import note_html, parser
from scratchnmt.text.review import Review

ROOT = Path(__file__).parents[1]
render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render


def tree(page: str, ordered: bool):
    def of(element):
        children = [of(child) for child in element]
        attributes = sorted(each for each in element.items() if each[0] != "alt")
        return str(element.tag), attributes, children if ordered else sorted(children)

    return of(html5lib.parse(page))


def words(page: str) -> str:
    return "".join("".join(html5lib.parse(page).itertext()).split()).upper()


def emptied(text: str) -> str:
    """Every target but the header's."""
    header, _, rest = text.partition('"\n\n')
    return header + _ + regex.sub(r'(?m)^(msgstr(?:\[\d\])?) ".*"(?:\n".*")*', r'\1 ""', rest)


def msgfmt(text: str) -> bool:
    command = "msgfmt", "--check", "--use-fuzzy", "--output-file=-", "-"
    return not subprocess.run(command, input=text.encode(), capture_output=True).returncode


def equals_its_source(before: str, after: str) -> bool:
    bare = regex.sub(r"(?m)^#, fuzzy\n|(?<=^#,) fuzzy,", "", emptied(after))
    return bare == regex.sub(r"(?m)^#, fuzzy\n|(?<=^#,) fuzzy,", "", before) and all(
        entry.fuzzy
        and {*entry.msgstr_plural.values(), entry.msgstr or entry.msgid}
        <= {entry.msgid, entry.msgid_plural or entry.msgid}
        and (entry.msgstr or entry.msgstr_plural)
        for entry in polib.pofile(after)
        if not entry.obsolete
    )


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--model")
def main(folder: Path, model: str | None) -> None:
    logging.disable(logging.WARNING)
    translator, passed, total = model and scratchnmt.load(model), Counter(), Counter()
    language = translator.metadata.languages[1] if translator else "und"

    def translated(text: str, form: str, change=str) -> str:
        document = parse(text, form, language)
        if not translator:
            return document.write([Review(1, t, change(t)) for t in document.texts]).text
        text, reviews = document.write(translator.review(document.texts))
        for reason in (" ".join(each.reasons) for each in reviews):
            count("Segments that kept their markup", MISFIT not in reason)
            count("Segments that were translated in one piece", "into pieces" not in reason)
        return text

    def count(what: str, right: bool, name: object = None) -> None:
        passed[what], total[what] = passed[what] + right, total[what] + 1
        if name and not right:
            print(f"Not so: {what}: {name}")

    pages = [(page, "markdown", render) for page in sorted(ROOT.glob("docs/*.md"))]
    pages += [(page, "html", str) for page in sorted(ROOT.glob("derivations/*.md"))]
    for page, form, as_html in pages[:: 6 if translator else 1]:
        text = page.read_bytes().decode()
        text = note_html(parser(), page, {}) if form == "html" else text
        before, after = as_html(text), as_html(translated(text, form, str.upper))
        same = tree(before, not translator) == tree(after, not translator)
        count(f"{form}, with the same tree when the text changes", same, page)
        if not translator:
            count(f"{form}, with the same text but for case", words(before) == words(after), page)
            count(f"{form}, byte for byte", translated(text, form) == text, page)

    for file in sorted(folder.rglob(f"{language}*/*/*.po" if translator else "*.po")):
        after = translated(before := emptied(original := file.read_bytes().decode()), "po")
        if msgfmt(original):
            count("PO, passing msgfmt --check --use-fuzzy", msgfmt(after), file)
        if not translator:
            count(
                "PO, equal to its source and all else as it was",
                equals_its_source(before, after),
                file,
            )
    for what in total:
        print(f"{what}: {passed[what]:,} of {total[what]:,}")


if __name__ == "__main__":
    main()
