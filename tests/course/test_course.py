"""Models cross to and from the course's files unchanged, and bad files are refused by name."""

import doctest
import io
import json
import pkgutil
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
from click.testing import CliRunner
from safetensors.numpy import load_file, save_file

import scratchnmt
from scratchnmt.commands import main
from scratchnmt.corpus import demo
from scratchnmt.course.exchange import FILES
from scratchnmt.course.names import COURSE_NAMES
from scratchnmt.course.weights import SOURCE, TARGET, W_U, oracle
from scratchnmt.errors import UserError
from tests.tiny import assert_close

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "course.md"
ORACLE = ROOT / "tests" / "data" / "course-oracle"
EXPECTED = json.loads((ORACLE / "expected.json").read_text())
WEIGHTS = load_file(ORACLE / "weights.safetensors")
IDS = EXPECTED["source"], EXPECTED["target"]
H = EXPECTED["hidden_size"]
CHINESE, ENGLISH = zip(*demo.sentences("test")[:120])
LETTERS = {"src": "abcdefghijkl", "tgt": "STUVWXYZ"}  # the pieces 5, 6, ... of the oracle's model


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def succeed(*arguments):
    result = run(*arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


def refused(*arguments):
    """The message of a command that must fail, and leave every file as it was."""
    before = contents(Path())
    result = run(*arguments)
    assert result.exit_code == 1
    assert contents(Path()) == before
    assert len(result.stderr.splitlines()) <= 2
    return result.stderr


def contents(folder):
    return {p: p.is_file() and p.read_bytes() for p in folder.rglob("*") if p.name != ".lock"}


def swapped(tensors):
    """The same model for a solution that concatenates [h; a]."""
    return tensors | {W_U: np.hstack([tensors[W_U][:, 2 * H :], tensors[W_U][:, : 2 * H]])}


def save(tensors):
    save_file({name: t.copy() for name, t in tensors.items()}, "course/model.safetensors")


def spell(side, ids):
    """The text that the fixture below reads as these ids."""
    return "".join(f"?_{LETTERS[side]}"[i - 3] for i in ids)


@pytest.fixture(autouse=True)
def course(tmp_path, monkeypatch):
    """The oracle's model as the course's files. Each piece is one character; "?" is unknown."""
    monkeypatch.chdir(tmp_path)
    Path("course").mkdir()
    tables = {}
    for side, letters in LETTERS.items():
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([f"{letters}_"]),
            model_writer=model,
            model_type="char",
            add_dummy_prefix=False,
            minloglevel=3,
        )
        Path(f"course/{side}.model").write_bytes(model.getvalue())
        pieces = ["<pad>", "<s>", "</s>", "<unk>", "_", *letters]
        tables[f"{side}_word2id"] = {piece: i for i, piece in enumerate(pieces)}
    Path("course/vocab.json").write_text(json.dumps(tables))
    save({name: tensor.astype(np.float32) for name, tensor in WEIGHTS.items()})


def train(*flags):
    for name, lines in ("zh", CHINESE), ("en", ENGLISH):
        Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    Path("dev").write_text("a\n")
    data = "--train", "zh", "en", "--dev", "dev", "dev"
    succeed("train", *data, "--max-steps", 2, "--device", "cpu", *flags)


def train_tiny(*flags):
    sizes = "--embed-size", 6, "--hidden-size", 4, "--vocab-size", 400
    train("--preset", "course", *sizes, "--out", "trained", *flags)


@pytest.mark.parametrize("flags", [[], ["--hidden-first"]])
def test_an_imported_model_gives_pytorchs_scores(flags):
    save(swapped(WEIGHTS) if flags else WEIGHTS)
    succeed("import-course", "course", "--out", "model", *flags)
    for side, sentences in zip(LETTERS, IDS):
        Path(side).write_text("".join(spell(side, ids) + "\n" for ids in sentences))
    scores = [float(line) for line in succeed("score", "model", "src", "tgt").split()]
    assert_close(scores, EXPECTED["log_likelihood"], 1e-4)


@pytest.mark.parametrize("flags", [[], ["--hidden-first"]])
def test_import_then_export_returns_the_same_weights_and_vocabulary(flags):
    original = load_file("course/model.safetensors")
    original[SOURCE][0] = 0.1  # the course's run.py draws the padding row like any other
    save(original)
    succeed("import-course", "course", "--out", "model", *flags)
    succeed("export-course", "model", "--out", "again", *flags)
    assert sorted(path.name for path in Path("again").iterdir()) == sorted(FILES)
    np.testing.assert_equal(load_file("again/model.safetensors"), original)
    for name, read in {"vocab.json": json.loads, "src.model": bytes, "tgt.model": bytes}.items():
        assert read(Path("again", name).read_bytes()) == read(Path("course", name).read_bytes())


def test_an_imported_model_translates_and_is_fine_tuned_without_the_courses_files():
    succeed("import-course", "course", "--out", "model")
    shutil.rmtree("course")
    Path("src").write_text("abc\n\nlkj\n")
    Path("tgt").write_text("STU\n\nZYX\n")
    lines = succeed("translate", "model", "-i", "src").splitlines()
    assert [bool(re.fullmatch("[S-Z_⁇ ]+", line)) for line in lines] == [True, False, True]

    data = "--train", "src", "tgt", "--dev", "src", "tgt"
    succeed("train", "--init-from", "model", *data, "--max-steps", 30, "--out", "tuned")
    before, after = (scratchnmt.load(name).score(["abc"], ["STU"]) for name in ("model", "tuned"))
    assert after > before
    succeed("export-course", "tuned", "--out", "course")


@pytest.mark.parametrize("flags", [[], ["--tokenizer", "bpe", "--joint-vocab"]])
def test_a_model_of_the_course_preset_comes_back_with_the_same_scores(flags):
    train_tiny(*flags)
    succeed("export-course", "trained", "--out", "exported")
    succeed("import-course", "exported", "--out", "back")
    first, second = scratchnmt.load("trained"), scratchnmt.load("back")
    sources, targets = [*CHINESE[:5], "𠮷𠮷 <b>"], [*ENGLISH[:5], "Æsir's  ﬁ </s>"]
    assert second.score(sources, targets) == first.score(sources, targets)
    assert second.translate(sources, max_length=5) == first.translate(sources, max_length=5)

    # The course's code cuts each line with its line break, and reads <pad> past a short sentence.
    tables = json.loads(Path("exported/vocab.json").read_text(encoding="ascii"))
    for side, tokenizer, lines in ("src", first.source, sources), ("tgt", first.target, targets):
        cut = sentencepiece.SentencePieceProcessor(f"exported/{side}.model").encode_as_pieces
        ids = [[tables[f"{side}_word2id"].get(p, 3) for p in cut(line + "\n")] for line in lines]
        assert ids == tokenizer.encode_all(lines)
    assert not load_file("exported/model.safetensors")[SOURCE][0].any()


@pytest.mark.parametrize(
    "options",
    [
        ["--arch bahdanau"],
        ["--tokenizer char"],
        ["--encoder-layers 2", "--layer-norm", "--tie-embeddings", "--scale-embeddings"],
    ],
)
def test_export_names_each_option_that_the_course_lacks(options):
    train_tiny(*" ".join(options).split())
    assert f"lacks: {', '.join(options)}. " in refused("export-course", "trained", "--out", "new")


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("keep", [None, 0, 0.5], ids=["missing", "empty", "truncated"])
def test_a_missing_or_damaged_file_is_named(name, keep):
    path = Path("course", name)
    data = path.read_bytes()
    path.unlink()
    if keep is not None:
        path.write_bytes(data[: int(keep * len(data))])
    message = refused("import-course", "course", "--out", "model")
    assert (f"lacks {name}." if keep is None else f"{name} is damaged") in message


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"post_embed_cnn.bias": None}, "it lacks post_embed_cnn.bias."),
        ({"h_projection.bias": np.zeros(H)}, "it has h_projection.bias."),
        ({"decoder.weight_ih": np.zeros((20, 6))}, "weight_ih has the shape (20, 6), but"),
        ({TARGET: np.zeros(13)}, "not a matrix's"),
        ({"h_projection.weight": np.zeros((9000, 1))}, "--hidden-size is a whole number from"),
        ({W_U: np.full((H, 3 * H), np.nan)}, f"{W_U} holds inf or nan"),
        ({W_U: np.zeros((H, 3 * H), np.int8)}, f"{W_U} holds int8"),
        ({SOURCE: np.zeros((18, 6))}, "has 17 source and 13 target pieces, but the weights are"),
    ],
)
def test_weights_that_do_not_fit_are_refused(changes, cause):
    tensors = {name: t for name, t in (WEIGHTS | changes).items() if t is not None}
    save({name: t.astype(np.float32) if t.dtype == float else t for name, t in tensors.items()})
    assert cause in refused("import-course", "course", "--out", "model")


def test_a_type_that_numpy_lacks_is_refused():
    header = json.dumps({W_U: {"dtype": "BF16", "shape": [1], "data_offsets": [0, 2]}}).encode()
    Path("course/model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + b"00")
    assert "as float32" in refused("import-course", "course", "--out", "model")


def edit_vocabulary(old, new):
    path = Path("course/vocab.json")
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("tgt_word2id", "target", "has no table tgt_word2id"),
        ('"a": 5', '"a": 6', "src_word2id: the vocabulary's ids are not"),
        ("<pad>", "PAD", "does not begin with <pad>"),
    ],
)
def test_a_vocabulary_that_does_not_fit_is_refused(old, new, cause):
    edit_vocabulary(old, new)
    assert cause in refused("import-course", "course", "--out", "model")


def test_a_few_foreign_pieces_get_a_warning_and_another_languages_are_refused():
    assert "Warning" not in run("import-course", "course", "--out", "right").stderr
    edit_vocabulary('"Z"', '"Q"')
    result = run("import-course", "course", "--out", "close")
    assert result.exit_code == 0
    assert re.search("Warning: .*tgt.model .* share only 8", result.stderr)
    shutil.copy("course/tgt.model", "course/src.model")
    assert re.search("src.model .* share only 1", refused("import-course", "course", "--out", "x"))


def test_nothing_is_overwritten_unasked():
    succeed("import-course", "course", "--out", "model")
    Path("course/notes").write_text("mine")
    for command in "import-course course --out model", "export-course model --out course":
        assert "--overwrite" in refused(*command.split())
    before = contents(Path("model"))
    succeed("export-course", "model", "--out", "course", "--overwrite", "--hidden-first")
    succeed("import-course", "course", "--out", "model", "--overwrite")
    assert contents(Path("model")) != before
    assert Path("course/notes").read_text() == "mine"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("import-course course --out model/../course --overwrite", "course's own"),
        ("import-course course --out ~/course --overwrite", "course's own"),
        ("export-course model --out ~/model --overwrite", "would be lost"),
        ("export-course model --out course/vocab.json", "is a file"),
        ("import-course course/vocab.json --out new", "is not a folder"),
        ("import-course model --out new", "a scratchnmt model already"),
        ("export-course course --out new", "is not a model folder"),
        ("import-course course --out new --pair zh", "is not two languages"),
    ],
)
def test_a_wrong_argument_is_refused(tmp_path, monkeypatch, command, cause):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    succeed("import-course", "course", "--out", "model")
    assert cause in refused(*command.split())


@pytest.mark.parametrize("arrange", [dict, swapped])
def test_the_oracle_gives_pytorchs_scores_and_gradients(arrange):
    scores, gradients = oracle(arrange(WEIGHTS), *IDS, hidden_first=arrange is swapped)
    assert_close(scores, EXPECTED["log_likelihood"], 1e-9)
    expected = arrange(load_file(ORACLE / "gradients.safetensors"))
    assert gradients.keys() == expected.keys()
    for name, gradient in gradients.items():
        assert_close(gradient, expected[name], 1e-9)


@pytest.mark.parametrize(
    ("sources", "targets", "cause"),
    [
        ([[4]], [[1, 4, 2]], "target has the id 1"),
        ([[17]], [[4]], "source has the id 17"),
        ([[4], [5]], [[4]], "one target for each source"),
        ([[]], [[4]], "at least one id"),
    ],
)
def test_the_oracle_refuses_ids_that_it_would_misread(sources, targets, cause):
    with pytest.raises(UserError, match=cause):
        oracle(WEIGHTS, sources, targets)


def test_the_pages_example_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    failed, attempted = doctest.testfile(str(PAGE), module_relative=False, encoding="utf-8")
    assert attempted
    assert not failed


def test_the_pages_tables_cover_every_equation_and_name_what_exists():
    text = PAGE.read_text(encoding="utf-8")
    assert re.findall(r"^\| \((\d+)\) ", text, re.MULTILINE) == [str(n) for n in range(1, 14)]
    links = re.findall(r"\[`([\w.]+)`\]\(\.\./([\w/]+)\.py\)", text)
    assert len(links) >= 13
    for name, module in links:
        assert callable(pkgutil.resolve_name(f"{module.replace('/', '.')}:{name}"))
    for name in COURSE_NAMES:
        assert f"`{name.split('.')[0]}" in text
