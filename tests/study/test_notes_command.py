"""`scratchnmt notes`: the notes as one page that needs nothing else."""

import re
import webbrowser
from html import unescape

import pytest

from scratchnmt.study.notes import book, catalogue
from scratchnmt.study.notes.markup import clauses, mathml, sides
from tests.runs import command, refusal


@pytest.fixture(scope="module")
def page():
    return command("notes", "lstm", "-o", "-").stdout


def articles(page):
    return dict(re.findall(r'<article id="(.*?)"(.*?)</article>', page, re.DOTALL))


def test_the_page_opens_at_the_note_and_holds_every_other(page):
    found = articles(page)
    assert [name for name in found if "data-first" in found[name]] == ["derivations/04-lstm.md"]
    assert {f"derivations/{note.name}" for note in catalogue.notes()} < found.keys()
    assert "<title>4. The LSTM" in page


def test_every_equation_is_set_as_mathematics(page):
    assert set(re.findall(r'"number">\(([\d.]+)', page)) == catalogue.formulas().keys()
    text = re.sub("<pre>.*?</pre>|<code>.*?</code>", "", page, flags=re.DOTALL)
    assert not re.findall(r".{0,30}(?:\$|`|\\[a-z]).{0,30}", text)


def test_links_lead_within_the_page_and_figures_are_inside_it(page):
    found = articles(page)
    assert set(re.findall('<a href="(?!https://)(.*?)"', page)) <= {f"#{name}" for name in found}
    assert {source[:11] for source in re.findall('<img src="(.*?)"', page)} == {"data:image/"}
    code = found["scratchnmt/layers/lstm.py"].partition("<code>")[2]
    source = catalogue.read(catalogue.PACKAGE / "layers" / "lstm.py")
    assert unescape(re.sub("<.*?>", "", code)) == source.rstrip()


@pytest.mark.parametrize(
    "name", ["7", "07", "Cross-Entropy", "cross_entropy", "derivations/07-cross_entropy.md"]
)
def test_a_note_is_found_by_any_of_its_names(name):
    assert catalogue.find(name).name == "07-cross_entropy.md"


def test_with_no_name_the_notes_are_listed_by_names_that_work():
    listed = [line.split()[0] for line in command("notes").stdout.splitlines()]
    assert [catalogue.find(name) for name in listed] == catalogue.notes()
    assert "Did you mean lstm?" in refusal("notes", "ltsm")


def test_the_translated_notes_are_offered_in_chinese(monkeypatch):
    monkeypatch.setattr(book, "book", catalogue.title)
    assert command("notes", "5", "--language", "zh", "-o", "-").stdout == "5. 注意力"
    assert "Only notes 0, 1, 4, 5, 7, 8 are" in refusal("notes", "gru", "--language", "zh")


@pytest.mark.parametrize("browser", [True, False])
def test_a_browser_is_sent_to_the_page_or_the_reader_is(browser, tmp_path, monkeypatch):
    opened, path = [], tmp_path / "new" / "notes.html"
    monkeypatch.setenv("SCRATCHNMT_CACHE", str(path.parent))
    monkeypatch.setattr(book, "book", catalogue.title)
    monkeypatch.setattr(webbrowser, "open", lambda address: opened.append(address) or browser)
    result = command("notes", "1")
    assert result.stdout == f"{path}\n" and opened == [path.as_uri()]
    assert path.read_text() == "1. The linear layer"
    assert ("No browser" in result.stderr) != browser


def test_formulas_break_only_at_the_top_and_keep_their_operators_whole():
    latex = r"a = \left( b \quad c \right), \quad d_{e \quad f} \qquad \{ g \quad h"
    assert clauses(latex) == [
        r"a = \left( b \quad c \right), ",
        r" d_{e \quad f} ",
        r" \{ g ",
        " h",
    ]
    assert "<mo>+=</mo>" in mathml(r"x \mathrel{+}= y")
    assert sides(r"x \mathrel{+}= \sum_{i=1} P(y = i) \approx \left[ a = b \right]") == [
        "x ",
        r"{}\mathrel{+}= \sum_{i=1} P(y = i) ",
        r"{}\approx \left[ a = b \right]",
    ]
