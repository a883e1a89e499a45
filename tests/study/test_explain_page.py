"""The page as a file: the notes' equations, the source's code and the commands' numbers."""

import json
import re
from html import unescape
from pathlib import Path

import pytest

import scratchnmt
from scratchnmt.study.explain import explain, render
from scratchnmt.study.explain.citations import cited_lines
from scratchnmt.study.explain.equations import asset, outline, tomllib
from scratchnmt.study.notes.shelf import formulas
from tests.runs import command, corpus, refusal, trained
from tests.study.test_explain import SENTENCE, TARGET, every_form, translator_of
from tests.tiny import FORMS

PACKAGE = Path(scratchnmt.__file__).parent


def text_of(page, element):
    return unescape(re.search(f'id="{element}"[^>]*>([^<]*)<', page)[1]).replace("−", "-")


def data_of(page):
    return json.loads(re.search('type="application/json">([^<]*)<', page)[1])


@every_form
def test_every_equation_of_the_architectures_note_is_shown(form):
    translator, arch = translator_of(form), FORMS[form]["arch"]
    alone, given = (
        set(re.findall(r'"number">\(([\d.]+)', render(explain(translator, SENTENCE, target))))
        for target in (None, TARGET)
    )
    own = {number for number, formula in formulas().items() if formula.note.endswith(f"-{arch}.md")}
    assert len(own) >= 10 and own <= given
    assert not [number for number in alone if r"\bar" in formulas()[number].latex]
    assert ("19.4" in alone) == form.endswith("options")
    assert ("19.9" in alone) == (form in ("luong-options", "bahdanau-options"))


def test_every_entry_of_the_table_is_reached():
    """One that misspelt the name of a value would silently be left out."""
    found = [explain(translator_of(form), SENTENCE, TARGET) for form in FORMS]
    shown = [entry for each in found for part in outline(each).values() for entry in part]
    entries = tomllib.loads(asset("equations.toml"))["entry"]
    assert not [key for key, entry in entries.items() if entry not in shown]


@pytest.mark.parametrize("form", ["luong-options", "plain", "bahdanau"])
def test_code_is_the_sources_and_all_mathematics_is_rendered(form):
    page = render(explain(translator_of(form), SENTENCE, TARGET))
    figures = re.findall('data-file="(.*?)">(.*?)</figure>', page)
    assert len(figures) > 15
    for file, figure in figures:
        source = (PACKAGE / file).read_text(encoding="utf-8").splitlines()
        for number, code in re.findall(r'data-line="(\d+)">(.*?)</pre>', figure):
            assert unescape(re.sub("<.*?>", "", code)) == source[int(number) - 1].strip()
    mathematics = re.findall("<math.*?</math>", page)
    assert len(mathematics) > 40 and not [markup for markup in mathematics if "\\" in markup]


def test_a_citation_that_left_the_code_is_an_error():
    with pytest.raises(LookupError, match=r"cites \(4.6\)"):
        cited_lines("layers.lstm:lstm_cell_forward (4.6)")


@pytest.mark.parametrize("arch", ["luong", "plain", "bahdanau"])
def test_the_pages_numbers_are_those_of_translate_and_score(arch, tmp_path):
    model, path = trained(arch=arch), tmp_path / "page.html"
    files = [tmp_path / "one.de", tmp_path / "one.en"]
    source, target = (
        (corpus() / f"test{f.suffix}").read_text("utf-8").split("\n")[0] for f in files
    )
    for file, line in zip(files, (source, target)):
        file.write_text(line + "\n", "utf-8")
    search = "--beam-size", 4, "--length-penalty", 0.6, "--device", "cpu"
    result = command("explain", model, source, "--target", target, "-o", path, *search)
    assert result.exit_code == 0 and result.stdout == "" and str(path) in result.stderr

    page = path.read_text("utf-8")
    best = command("translate", model, "--n-best", 1, *search, text=source).stdout
    shown = [text_of(page, name) for name in ("translation", "log-probability", "score")]
    assert best == "0 ||| {} ||| F0= {} ||| {}\n".format(*shown)
    score = command("score", model, *files, "--device", "cpu").stdout.strip()
    assert text_of(page, "log-likelihood") == "-" + text_of(page, "loss") == score
    assert sum(data_of(page)["values"]["loss"]["rows"]) == pytest.approx(-float(score), rel=1e-3)


def test_the_map_peaks_where_alignments_point():
    arguments = "--device", "cpu"
    page = command("explain", trained(), "eins vier zwei", "-o", "-", *arguments).stdout
    line = command("translate", trained(), "--alignments", *arguments, text="eins vier zwei").stdout
    rows = data_of(page)["values"]["alpha"]["rows"][:-1]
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
