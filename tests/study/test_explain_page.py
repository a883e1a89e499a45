"""The page as a file: the notes' equations, the source's code and the commands' numbers."""

import ast
import json
import re
from html import unescape
from pathlib import Path

import pytest

import scratchnmt
from scratchnmt.study.explain import Page, explain, render
from scratchnmt.study.explain.citations import quote
from scratchnmt.study.explain.outline import entries, outline
from scratchnmt.study.notes.catalogue import formulas
from tests.runs import command, corpus, refusal, trained
from tests.study.test_explain import SENTENCE, TARGET, translator_of
from tests.study.test_explain_own import Sharper
from tests.tiny import FORMS

PACKAGE = Path(scratchnmt.__file__).parent


def text_of(page, element):
    return unescape(re.search(f'id="{element}"[^>]*>([^<]*)<', page)[1]).replace("−", "-")


def data_of(page):
    return json.loads(re.search('type="application/json">([^<]*)<', page)[1])


def numbers_of(page):
    return set(re.findall(r'"number">\(([\d.]+)', page))


@pytest.mark.parametrize("arch", ["luong", "plain", "bahdanau"])
def test_every_equation_of_the_architectures_note_is_shown(arch):
    alone, given = (
        numbers_of(render(explain(translator_of(arch), SENTENCE, text))) for text in (None, TARGET)
    )
    own = {number for number, formula in formulas().items() if formula.note.endswith(f"-{arch}.md")}
    assert len(own) >= 10 and own - given <= {"8.11", "8.12", "8.13", "8.14"}
    assert not [number for number in alone if r"\bar" in formulas()[number].latex]


@pytest.mark.parametrize(
    ("form", "added", "dropped"),
    [
        ("luong-options", "1.1 19.4 19.9", ""),
        ("luong-variants", "5.2 5.9 5.11 5.12 8.13 8.14", "3.3 6 8.7"),
        (
            "luong-gru",
            "4.21 8.11 8.12 12.3 12.4 12.5 13.1 13.2",
            "2 4 4.2 4.3 4.4 4.5 5 6 8.5 8.10",
        ),
    ],
)
def test_the_equations_follow_the_options(form, added, dropped):
    stock, changed = (
        numbers_of(render(explain(translator_of(each), SENTENCE, TARGET)))
        for each in ("luong", form)
    )
    assert (changed - stock, stock - changed) == (set(added.split()), set(dropped.split()))


def test_every_entry_is_reached():
    """One that misspelt the name of a value would silently be left out."""
    translators = [*map(translator_of, FORMS), translator_of(kind=Sharper)]
    variants = {"t5": [{}, {"gated": True}], "marian": [{}, {"activation": "relu"}]}
    translators += [
        translator_of("transformer", arch=arch, own={"heads": 2, "feedforward_size": 5} | own)
        for arch, forms in variants.items()
        for own in forms
    ]
    found = [explain(translator, SENTENCE, TARGET) for translator in translators]
    shown = [entry for each in found for part in outline(each).values() for entry in part]
    assert not [key for key, forms in entries().items() for form in forms if form not in shown]


@pytest.mark.parametrize("form", ["luong-options", "plain", "bahdanau"])
def test_code_is_the_sources_and_all_mathematics_is_rendered(form):
    page = render(explain(translator_of(form), SENTENCE, TARGET))
    figures = re.findall('data-file="(.*?)">(.*?)</figure>', page)
    assert len(figures) > 15
    for file, figure in figures:
        source = (PACKAGE / file).read_text(encoding="utf-8").splitlines()
        for number, code in re.findall(r'data-line="(\d+)">(.*?)</pre>', figure):
            assert unescape(re.sub("<.*?>", "", code)).strip() == source[int(number) - 1].strip()
    mathematics = re.findall("<math.*?</math>", page)
    assert len(mathematics) > 40 and not [markup for markup in mathematics if "\\" in markup]


def test_a_citation_that_left_the_code_is_an_error():
    with pytest.raises(LookupError, match=r"cites \(4.6\)"):
        quote("layers.lstm:LSTM.cell (4.6)")


def test_what_is_quoted_is_whole_statements():
    for citation in (c for forms in entries().values() for form in forms for c in form.code):
        assert ast.parse("\n".join(quote(citation).lines.values())).body, citation
    assert "np.exp" in "".join(quote(entries()["7"][0].code[-1]).lines.values())


def test_a_notebook_shows_the_page_in_a_frame_and_can_save_it(tmp_path):
    page = Page(explain(translator_of(), SENTENCE))
    assert unescape(re.fullmatch('<iframe srcdoc="([^"]*)" .*', page._repr_html_())[1]) == page.html
    page.save(tmp_path / "page.html")
    assert text_of((tmp_path / "page.html").read_text("utf-8"), "sentence") == SENTENCE


@pytest.mark.parametrize("arch", ["luong", "plain", "bahdanau"])
def test_the_pages_numbers_are_those_of_translate_and_score(arch, tmp_path):
    model, path = trained(arch=arch), tmp_path / "page.html"
    files = [tmp_path / "one.de", tmp_path / "one.en"]
    source, target = (
        (corpus() / f"test{f.suffix}").read_text("utf-8").split("\n")[0] for f in files
    )
    for file, line in zip(files, (source, target)):
        file.write_text(line + "\n", "utf-8")
    search = "--beam-size", 4, "--length-penalty", 0.6, "--device", "cpu", "--kernels", "numpy"
    result = command("explain", model, source, "--target", target, "-o", path, *search)
    assert result.exit_code == 0 and result.stdout == "" and str(path) in result.stderr

    page = path.read_text("utf-8")
    best = command("translate", model, "--n-best", 1, *search, text=source).stdout
    shown = [text_of(page, name) for name in ("translation", "log-probability", "score")]
    assert best == "0 ||| {} ||| F0= {} ||| {}\n".format(*shown)
    score = command("score", model, *files, *search[4:]).stdout.strip()
    assert text_of(page, "log-likelihood") == "-" + text_of(page, "loss") == score
    assert sum(data_of(page)["values"]["loss"]["rows"]) == pytest.approx(-float(score), rel=1e-3)


def test_the_map_peaks_where_alignments_point():
    arguments = "--device", "cpu"
    page = command("explain", trained(), "eins vier zwei", "-o", "-", *arguments).stdout
    line = command("translate", trained(), "--alignments", *arguments, text="eins vier zwei").stdout
    rows = data_of(page)["maps"][0]["heads"][0][:-1]
    links = [f"{row.index(max(row))}-{step}" for step, row in enumerate(rows)]
    assert line.split("|||")[1].split() == links


def test_mistakes_are_reported_and_leave_the_old_page(tmp_path):
    path = tmp_path / "page.html"
    path.write_text("old")
    assert "empty" in refusal("explain", trained(), "", "-o", path)
    assert "not a model folder" in refusal("explain", tmp_path, "eins", "-o", path)
    assert "no folder" in refusal("explain", trained(), "eins", "-o", tmp_path / "no" / "p.html")
    assert path.read_text() == "old"


def test_bytes_that_are_not_text_do_not_stop_the_page(tmp_path):
    words = "eins \udcff zwei", "--target", "one \udcfe", "-o", tmp_path / "page.html"
    assert command("explain", trained(), *words).exit_code == 0
    assert text_of((tmp_path / "page.html").read_text("utf-8"), "sentence").split() == [
        "eins",
        "zwei",
    ]


def test_a_kept_span_is_one_piece_unless_the_page_must_read_it_as_score_does():
    translator, sentence = scratchnmt.load(trained(preset="small"), device="cpu"), "eins 4711 zwei"

    def page_of(*texts):
        return render(explain(translator, *texts, max_length=3))

    alone = data_of(page_of(sentence))
    assert "4711" in alone["source"]["pieces"] and "4711" in alone["target"]["pieces"]
    page, (usual,) = page_of(sentence, "one two"), translator.translate([sentence], max_length=3)
    assert text_of(page, "usual") == usual != text_of(page, "translation")
    score = translator.score([sentence], ["one two"])[0]
    assert float(text_of(page, "log-likelihood")) == pytest.approx(score, abs=1e-4)
    copied = page_of("4711")  # translate copies it, without a search
    assert text_of(copied, "usual") == "4711" and re.search('<body class="[^"]*raw', copied)
