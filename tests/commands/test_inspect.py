import json
import re
import unicodedata

import pytest

from scratchnmt.corpus.reading import read_split
from scratchnmt.corpus.splits import DataSpec, load_corpus
from tests.runs import as_flags, command, contents, corpus, fluent, refusal, settings

SOUND = [(f"Le chat numéro {n} dort.", f"Cat number {n} sleeps.") for n in range(20)]
FAULTS = {
    "duplicate": SOUND[0],
    "untranslated copy": ("Good morning, Tom!", "good morning, Tom."),
    "odd length ratio": ("Oui.", "Yes, and that is only the beginning of a very long story."),
    "wrong script": ("Le chien mange.", "Собака Tom ест свою еду."),
    "other Unicode form": (unicodedata.normalize("NFD", "Le café est prêt."), '"Coffee is ready."'),
    "empty side": ("Rien.", ""),
    "shares a sentence with dev": ("il pleut.", "It rains."),
    "shares a sentence with test": ("Il neige fort.", "It is snowing."),
}


@pytest.fixture
def folder(tmp_path):
    snow, rain = ("Il neige.", "It is snowing."), ("Il pleut.", "It is raining.")
    splits = {
        "train": [*SOUND, *FAULTS.values()],
        "dev": [rain, ("Il neige.", "Snow.")],
        "test": [snow],
    }
    for name, rows in splits.items():
        text = "".join(f"{fr}\t{en}\n" for fr, en in [("fr", "en"), *rows])
        (tmp_path / f"{name}.tsv").write_text(text, "utf-8")
    return tmp_path


def inspect(*words):
    return json.loads(command("inspect", *words, "--quoting", "none", "--json").stdout)


def lines_of(split):
    return {
        fault: [at["line"] for at in found] for fault, found in split["faults"].items() if found
    }


def test_each_fault_is_found_on_its_line_and_train_counts_the_same(folder):
    splits = inspect("--data", folder)["splits"]
    assert lines_of(splits["train"]) == {fault: [22 + n] for n, fault in enumerate(FAULTS)}
    assert lines_of(splits["dev"]) == {"shares a sentence with test": [3]}
    shown = command("inspect", "--data", folder, "--quoting", "none").stdout
    assert "train.tsv, line 24: Oui. | Yes, and" in shown
    options = settings(data=folder, pair=None, quoting="none", out=folder / "model", max_steps=1)
    report = command("train", *as_flags(options)).stderr
    assert all(f"{fault}: 1" in shown for fault in FAULTS)
    assert all(f"{fault}: 1" in report for fault in FAULTS if fault != "other Unicode form")
    assert "1 pairs were in another Unicode form" in report


@pytest.mark.parametrize("name", ["kept.tsv", "kept.csv"])
def test_the_kept_pairs_read_back_and_the_input_stays(folder, name):
    before, kept, rejected = contents(folder), folder / name, folder / "rejected.tsv"
    assert inspect("--data", folder, "--kept", kept, "--rejected", rejected)["rejected"] == 7
    whole = load_corpus(DataSpec(str(kept), "fr-en"), 1).whole
    assert list(whole.rows()) == [*SOUND, ("Le café est prêt.", '"Coffee is ready."')]
    assert rejected.read_text("utf-8").splitlines()[1].endswith("train.tsv\t22\tduplicate")
    assert "names the input" in refusal("inspect", "--data", folder, "--kept", folder / "dev.tsv")
    assert ".csv" in refusal("inspect", "--data", folder, "--kept", folder / "kept.xlsx")
    assert before.items() <= contents(folder).items()


@pytest.mark.parametrize("name", ["kept.tsv", "kept.csv"])
def test_no_cell_is_a_formula_and_the_pairs_read_back_whole(tmp_path, name):
    pairs = [("=1+1", "=2+2"), ("- Yes, he said.", "+Oui, dit-il."), ("'=x is it", "@SUM(A1) y")]
    lines = ["en\tfr", *map("\t".join, [*pairs, pairs[0]])]
    (source := tmp_path / "a.tsv").write_text("\n".join(lines), "utf-8")
    files = tmp_path / name, tmp_path / f"not-{name}"
    inspect("--data", source, "--kept", files[0], "--rejected", files[1])
    for file, expected in zip(files, [pairs, pairs[:1]]):
        assert not re.search(r'(?m)(^|\t|^"|,")[-=+@]', file.read_text("utf-8"))
        assert list(read_split(DataSpec(str(file), "en-fr"), "train")[0].pairs.rows()) == expected


def test_a_model_finds_the_pairs_that_do_not_match(tmp_path):
    source, target = (
        (corpus() / f"train.{x}").read_text("utf-8").splitlines() for x in ("de", "en")
    )
    target[3], target[8] = target[8], target[3]
    (tmp_path / "a.tsv").write_text("".join(f"{s}\t{t}\n" for s, t in zip(source, target)), "utf-8")
    words = "--data", tmp_path / "a.tsv", "--model", fluent(), "--ranked", tmp_path / "ranked.tsv"
    unlikely = lines_of(inspect(*words)["splits"]["train"])["unlikely under the model"]
    assert set(unlikely[:2]) == {4, 9} and len(unlikely) < 6
    ranked = [
        line.split("\t") for line in (tmp_path / "ranked.tsv").read_text("utf-8").splitlines()
    ]
    scores = [float(row[-1]) for row in ranked[1:]]
    assert len(scores) == 200 and scores == sorted(scores)
    assert "--model" in refusal("inspect", *words[:2], *words[4:])
