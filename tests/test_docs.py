"""The commands, code and links of the manual. The tutorial and the notes have their own tests."""

import re
import shlex
from pathlib import Path

import click
import pytest

import scratchnmt
from scratchnmt.commands import main
from scratchnmt.training.config.settings import read_config
from tests.runs import command

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md"), ROOT / "benchmarks/README.md"])
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, kind):
    return re.findall(rf"^```(?:{kind})\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


def commands(page):
    """The arguments of each `scratchnmt` command in the page's shell blocks."""
    text = "".join(blocks(page, "sh|console")).replace("\\\n", " ")
    for name, first in re.findall(r"^for (\w+) in (\w+)", text, re.M):
        text = text.replace(f"${name}", first)
    for line in re.findall(r"(?:^|[ !])scratchnmt ([a-z].*?)(?: 2?>.*| \|.*)?$", text, re.M):
        yield shlex.split(line, comments=True)


def parse(name, *arguments):
    main.get_command(click.Context(main), name).make_context(name, list(arguments))


def test_every_command_is_one_that_the_program_takes():
    found = [words for page in PAGES for words in commands(page)]
    assert len(found) > 30
    for words in found:
        parse(*words)
    with pytest.raises(click.NoSuchOption):
        parse("train", "--epochs", "1")


@every_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_readme_quotes_the_real_code():
    source = (ROOT / "scratchnmt/layers/lstm.py").read_text("utf-8")
    assert all(line in source for line in blocks(ROOT / "README.md", "python")[0].splitlines())


def test_the_config_file(tmp_path):
    (tmp_path / "recipe.toml").write_text(blocks(ROOT / "docs/training.md", "toml")[0], "utf-8")
    assert read_config(tmp_path / "recipe.toml")["max_minutes"] == 30


def test_the_demo_learns_and_explains(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train, *explains = commands(ROOT / "docs/explain.md")
    assert float(re.search(r"^BLEU (\S+)", command(*train).stdout, re.M)[1]) >= 90
    assert explains
    for words in explains:
        assert command(*words).exit_code == 0
        assert words[2] in (tmp_path / "page.html").read_text("utf-8")


def test_the_python_interface(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (code,) = blocks(ROOT / "docs/translating.md", "python")
    names = {}
    exec(code.replace("cmn-eng.zip", "demo").replace("max_minutes=10", "max_steps=2"), names)
    assert len(names["translator"].translate(["你好。"])) == 1


def test_the_python_reference_runs_and_names_all_that_is_public(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs/python.md"
    exec(blocks(page, "python")[0].replace("max_steps=20", "max_steps=1"), {})
    assert (tmp_path / "curves.png").exists()
    named = set(re.findall(r"`(\w+)", page.read_text("utf-8")))
    assert not {*scratchnmt.__all__, *scratchnmt.layers.__all__} - named
    listed = set(re.findall(r"`([A-Z]\w+)`", page.read_text("utf-8").partition("## Layers")[2]))
    assert listed and listed <= {*scratchnmt.layers.__all__, *scratchnmt.models.__all__}
