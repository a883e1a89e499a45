"""The notes are right: their examples run, their links resolve and their maths renders."""

import ast
import doctest
import inspect
import pkgutil
import re
from pathlib import Path

import pytest
from latex2mathml.converter import convert

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "scratchnmt"
PAGES = sorted((ROOT / "derivations").rglob("*.md"))  # with the contents and the translations
NOTES = sorted((ROOT / "derivations").glob("[0-9]*.md"))
LUONG = "08-luong.md"  # also holds the course's equations, (1) to (13)

FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
INLINE_MATH = re.compile(r"\$`([^`\n]+)`\$")
LABEL = re.compile(r"\\qquad \((\d+(?:\.\d+)?)\)$")
CITATION = re.compile(r"(?<![\w)\]])\((\d{1,2}(?:\.[1-9]\d?)?)\)")  # (4.7) or (12), not f(0.5)
LINK = re.compile(r"\]\(([^)#\s]+)[^)]*\)")

NOT_LAYERS = {"__init__", "base", "hooks", "weights"}


def each(pages):
    names = [page.relative_to(ROOT / "derivations").with_suffix("").as_posix() for page in pages]
    return pytest.mark.parametrize("page", pages, ids=names)


def read(path):
    return path.read_text(encoding="utf-8")


def fenced(page, language):
    return [body.strip() for kind, body in FENCE.findall(read(page)) if kind == language]


def prose(page):
    """A page without its fenced blocks, inline maths and inline code."""
    return re.sub(r"`[^`\n]+`", "", INLINE_MATH.sub("", FENCE.sub("", read(page))))


def labels(page):
    return [match[1] for block in fenced(page, "math") if (match := LABEL.search(block))]


EQUATIONS = {label for note in NOTES for label in labels(note)}


def citations(text, suffix=".py"):
    """The numbers in the comments and the double-quoted strings of a Python or CUDA file."""
    pattern = r'""".*?"""|"[^"\n]*"|#[^\n]*' if suffix == ".py" else r"/\*.*?\*/|//[^\n]*"
    return set(CITATION.findall("\n".join(re.findall(pattern, text, re.DOTALL))))


def unknown_citations(package):
    sources = [path for path in package.rglob("*") if path.suffix in {".py", ".cu", ".cuh"}]
    return {
        (path.name, n) for path in sources for n in citations(read(path), path.suffix) - EQUATIONS
    }


def backward_functions_without_a_citation(package):
    for path in sorted([*package.glob("layers/*.py"), *package.glob("models/*.py")]):
        source = read(path)
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.FunctionDef) and "backward" in node.name:
                abstract = "abstractmethod" in map(ast.unparse, node.decorator_list)
                lines = source.splitlines()[node.lineno - 1 : node.end_lineno]
                if not abstract and not citations("\n".join(lines)):
                    yield f"{path.name}: {node.name}"


def layers_without_a_note(package):
    """A layer and its note point to each other."""
    for module in sorted(package.glob("layers/*.py")):
        linked = any(
            f"derivations/{note.name}" in read(module)
            and f"../scratchnmt/layers/{module.name}" in LINK.findall(read(note))
            for note in NOTES
        )
        if not linked and module.stem not in NOT_LAYERS:
            yield module.name


def failures(text, name):
    """What doctest reports of the examples in a text."""
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    runner.run(doctest.DocTestParser().get_doctest(text, {}, name, name, 0), out=report.append)
    return report


def faults_in_examples(page):
    """Run a note's examples. Code that would not be run is a fault too."""
    text = read(page)
    worked = re.search(r"^## Worked example.*?(?=^## |\Z)", text, re.MULTILINE | re.DOTALL)
    if not (worked and "```pycon\n" in worked[0]):
        yield "The worked example has no pycon block."
    if "doctest:" in text or not all(block.startswith(">>> ") for block in fenced(page, "pycon")):
        yield "A pycon block would not be run in full."
    yield from failures(text, page.name)


@each(NOTES)
def test_examples_print_what_the_note_says(page):
    faults = "\n".join(faults_in_examples(page))
    assert not faults, faults


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("[4. 1.]", "[4. 2.]", "Failed example"),
        ("```pycon", "```python", "has no pycon block"),
        (">>> layer.weight.value[1, 2]", "layer.weight.value[1, 2]", "would not be run"),
        ("print(y)", "print(y)  # doctest: +SKIP", "would not be run"),
    ],
)
def test_a_wrong_or_idle_example_is_caught(tmp_path, old, new, fault):
    page = tmp_path / "01-linear.md"
    page.write_text(read(ROOT / "derivations" / page.name).replace(old, new), encoding="utf-8")
    assert fault in "".join(faults_in_examples(page))


@each(NOTES)
def test_equations_are_numbered_in_order(page):
    chapter = int(page.name[:2])
    numbers = labels(page)
    course = [str(n) for n in range(1, 14)] if page.name == LUONG else []
    own = [f"{chapter}.{n}" for n in range(1, len(numbers) - len(course) + 1)]
    assert numbers == course + own
    assert len(re.findall(r"\\qquad \([\d.]+\)", read(page))) == len(numbers), "one to a block"


@each(NOTES)
def test_a_note_ends_with_answered_exercises(page):
    exercises = read(page).partition("\n## Exercises\n")[2]
    assert "\n## " not in exercises
    questions = re.findall(r"^\*\*\d+\.\*\*", exercises, re.MULTILINE)
    assert len(questions) == exercises.count("<details>") == exercises.count("</details>") > 0


@each(PAGES)
def test_equations_cited_in_a_note_exist(page):
    assert not set(CITATION.findall(prose(page))) - EQUATIONS


def test_equations_cited_in_the_code_exist():
    assert not unknown_citations(PACKAGE)


def test_every_backward_function_cites_an_equation():
    assert not list(backward_functions_without_a_citation(PACKAGE))


def test_every_layer_has_a_note_that_links_to_it():
    assert not list(layers_without_a_note(PACKAGE))


def test_an_undocumented_layer_is_caught(tmp_path):
    (tmp_path / "layers").mkdir()
    (tmp_path / "layers" / "gelu.py").write_text(
        "def forward(x):\n    return x  # (1.1) and (1.99)\n\n"
        "def backward(dy):\n    return dy * (1)\n"
    )
    (tmp_path / "gelu.cu").write_text("y = x * (0.25);  // (99.1)\n")
    assert unknown_citations(tmp_path) == {("gelu.py", "1.99"), ("gelu.cu", "99.1")}
    assert list(backward_functions_without_a_citation(tmp_path)) == ["gelu.py: backward"]
    assert list(layers_without_a_note(tmp_path)) == ["gelu.py"]


def test_the_reading_order_lists_every_note():
    listed = LINK.findall(read(ROOT / "derivations" / "README.md"))
    assert not [note.name for note in NOTES if note.name not in listed]


@each(NOTES)
def test_the_functions_that_a_note_names_are_in_the_files_that_it_links(page):
    for line in re.findall(r"^- Functions?: .*", read(page), re.MULTILINE):
        words = {
            w for link in LINK.findall(line) for w in re.findall(r"\w+", read(page.parent / link))
        }
        names = re.findall(r"`([\w.]+)`", INLINE_MATH.sub("", line))
        assert not {part for name in names for part in name.split(".")} - words


def test_note_8_says_truly_where_each_gradient_is_computed():
    rows = re.findall(r"(?m)^\| (\(8\.\d+\)).* \| (\[`.*) \| (.*) \|$", read(NOTES[8]))
    assert {f"(8.{n})" for n in range(1, 11)} <= {number for number, _, _ in rows}
    for number, calls, arithmetic in rows:
        chain = re.findall(r"\[`(.*?)`\]\(\.\./(.*?)\.py\)", calls)
        names = [f"{file.replace('/', '.')}:{name}" for name, file in chain]
        sources = [inspect.getsource(pkgutil.resolve_name(name)) for name in names]
        assert number in sources[0] and citations(sources[-1]) >= set(CITATION.findall(arithmetic))
        for caller, (name, _) in zip(sources, chain[1:]):
            assert f"{name.rpartition('.')[2]}(" in caller.partition(":\n")[2], name


def test_note_4_says_truly_where_each_equation_is_computed():
    rows = re.findall(r"(?m)^\| (\(4\..*) \| \[`(.*)`\]\(\.\./(.*)\.py\) \|$", read(NOTES[4]))
    cited = set()
    for numbers, name, file in rows:
        found = citations(
            inspect.getsource(pkgutil.resolve_name(f"{file.replace('/', '.')}:{name}"))
        )
        assert found >= set(CITATION.findall(numbers)), name
        cited |= found
    assert cited >= set(labels(NOTES[4]))


@each(PAGES)
def test_relative_links_resolve(page):
    targets = [target for target in LINK.findall(prose(page)) if "://" not in target]
    assert not [target for target in targets if not (page.parent / target).exists()]


@each(PAGES)
def test_maths_is_written_for_github(page):
    text = read(page)
    assert "$" not in prose(page), "inline maths is written $`x`$, on one line"
    assert not re.search(r"\\(tag|operatorname)\b", text)
    assert not re.search(r"^[ >]+```math", text, re.MULTILINE), "no display maths in lists"
    for answer in re.findall(r"<details>.*?</details>", text, re.DOTALL):
        assert "```math" not in answer, "no display maths in a folded answer"
    for row in re.findall(r"^\|.*", text, re.MULTILINE):
        assert not any("|" in formula for formula in INLINE_MATH.findall(row)), row


@each(PAGES)
def test_maths_converts_to_mathml(page):
    for formula in fenced(page, "math") + INLINE_MATH.findall(read(page)):
        assert "\\" not in convert(formula), f"unknown command in {formula}"
