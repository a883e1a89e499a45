"""A model as one file."""

import random
import zipfile

import pytest

import scratchnmt
from scratchnmt import UserError
from scratchnmt.storage import packed
from tests.runs import command, corpus, fluent, refusal, train
from tests.storage.test_folder import LINES, spoil


def pack(model, path, *flags):
    assert command("pack", model, "-o", path, *flags).exit_code == 0
    return path


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return pack(fluent(), tmp_path_factory.mktemp("packed") / "model.zip")


def test_it_is_the_same_model_and_nearly_so_in_half_the_size(file, tmp_path):
    half = pack(file, tmp_path / "half", "--half")
    expected, same, near = (scratchnmt.load(m).score(LINES, LINES) for m in (fluent(), file, half))
    assert same == expected != near == pytest.approx(expected, rel=0.01)
    assert half.stat().st_size < 0.6 * file.stat().st_size
    assert pack(file, tmp_path / "again").read_bytes() == file.read_bytes()


def test_in_eight_bits_it_runs_so_by_default_and_is_nearly_the_same(file, tmp_path):
    small = pack(file, tmp_path / "small", "--int8")
    assert small.stat().st_size < 0.5 * file.stat().st_size
    loaded = [
        scratchnmt.load(file),
        scratchnmt.load(small),
        scratchnmt.load(small, precision="fp32"),
    ]
    assert [each.device.precision for each in loaded] == ["fp32", "int8", "fp32"]
    exact, quick, unpacked = (each.score(LINES, LINES) for each in loaded)
    assert exact != quick != unpacked and quick == pytest.approx(exact, rel=0.05)
    assert loaded[1].translate(LINES) == loaded[0].translate(LINES)
    with pytest.raises(UserError, match="for translating"):
        train(tmp_path / "run", precision="int8")


def test_it_holds_no_path_and_no_sentence_and_unzips_to_a_model_folder(file, tmp_path):
    with zipfile.ZipFile(file) as archive:
        everything = b"".join(map(archive.read, archive.namelist()))
        archive.extractall(tmp_path)
    sentences = (corpus() / "dev.de").read_bytes().splitlines()
    assert not [text for text in (corpus().parent.name.encode(), *sentences) if text in everything]
    assert scratchnmt.load(tmp_path).translate(LINES) == scratchnmt.load(file).translate(LINES)


def test_commands_take_it_for_a_folder(file, tmp_path):
    files = corpus() / "test.de", corpus() / "test.en"
    uses = [
        ["translate", "-i", files[0]],
        ["tokenize", "-i", files[0]],
        ["score", *files],
        ["evaluate", "--data", corpus()],
    ]
    for name, *more in uses:
        assert command(name, file, *more).stdout == command(name, fluent(), *more).stdout != ""
    assert command("explain", file, "eins", "-o", tmp_path / "page.html").exit_code == 0
    train(tmp_path / "tuned", init_from=file, embed_size=None, hidden_size=None, max_steps=1)
    assert "names the input" in refusal("translate", file, "-o", file, text="eins\n")


def test_damage_is_named_or_changes_nothing(file, tmp_path):
    rng, path, refused = random.Random(1), tmp_path / "spoilt.zip", 0
    expected = scratchnmt.load(file).score(LINES, LINES)
    for _ in range(80):
        path.write_bytes(spoil(file.read_bytes(), rng))
        try:
            assert scratchnmt.load(path).score(LINES, LINES) == expected
        except UserError as error:
            assert "spoilt.zip" in str(error)
            refused += 1
    assert refused > 50


def test_a_member_that_would_fill_the_memory_is_not_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(packed, "SMALL_MEMBER", 10_000)
    with zipfile.ZipFile(tmp_path / "large.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("config.json", b" " * 100_000)
    with pytest.raises(UserError, match="compressed as no model is"):
        scratchnmt.load(tmp_path / "large.zip")
