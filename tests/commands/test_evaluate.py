"""`evaluate` and `score`."""

import json
import math
import re
import shutil

import pytest
import sacrebleu

import scratchnmt
from tests.runs import WORDS, command, contents, corpus, fluent, refusal, rows, train, trained


def evaluate(*words):
    result = command("evaluate", *words, "--json")
    assert result.exit_code == 0
    return json.loads(result.stdout)


def lines(name):
    return (corpus() / name).read_text("utf-8").splitlines()


def test_the_scores_are_sacrebleus_on_the_references_as_they_are(tmp_path):
    references = [line.capitalize() + "." for line in lines("test.en")]
    (tmp_path / "ref").write_text("\n".join(references))
    words = fluent(), "--test", corpus() / "test.de", tmp_path / "ref"
    scores, hypotheses = evaluate(*words), scratchnmt.load(fluent()).translate(lines("test.de"))
    assert scores["bleu"] == sacrebleu.corpus_bleu(hypotheses, [references]).score
    assert scores["chrf"] == sacrebleu.corpus_chrf(hypotheses, [references]).score
    assert "tok:13a" in scores["signature"] and scores["sentences"] == 10
    assert evaluate(*words, "--lowercase")["bleu"] > scores["bleu"]
    assert f"{scores['bleu']:.2f}" in command("evaluate", *words).stdout.splitlines()[0]


def test_a_chinese_target_is_scored_by_character():
    scores = evaluate(fluent(pair="de-zh"), "--data", corpus())
    assert "tok:zh" in scores["signature"] and scores["bleu"] > 80


def test_score_and_perplexity_agree():
    out = command("score", trained(), corpus() / "test.de", corpus() / "test.en").stdout
    assert re.fullmatch(r"(-\d+\.\d{6}\n){10}", out)
    pieces = sum(len(line.split()) + 1 for line in lines("test.en"))
    expected = math.exp(-sum(map(float, out.split())) / pieces)
    assert evaluate(trained(), "--data", corpus())["perplexity"] == pytest.approx(expected)
    assert evaluate(trained(), trained(), "--data", corpus())["perplexity"] == pytest.approx(
        expected
    )


def test_score_keeps_blank_lines(tmp_path):
    (tmp_path / "a").write_text("\neins\n\n")
    (tmp_path / "b").write_text("one\n\n\n")
    assert len(command("score", trained(), tmp_path / "a", tmp_path / "b").stdout.split()) == 3


@pytest.mark.parametrize("own_dev", [False, True])
def test_the_dev_split_is_the_one_that_training_used(tmp_path, own_dev):
    table = tmp_path / "pairs.csv"
    pairs = zip(lines("train.en"), lines("train.de"))
    table.write_text("".join(f"{en};{de}\n" for en, de in pairs), "latin1")
    dev = None
    if own_dev:
        dev = tmp_path / "dev.de", corpus() / "dev.en"
        dev[0].write_text("\n".join(lines("dev.de")), "latin1")
    model = train(tmp_path / "model", data=table, dev=dev, columns="2,1", encoding="latin1", seed=7)
    best = min(row.get("dev_perplexity", math.inf) for row in rows(model))
    for flags in [], ["--pair", "de-en"]:
        scores = evaluate(model, "--data", table, "--split", "dev", *flags)
        assert scores["perplexity"] == pytest.approx(best, rel=1e-4)


def test_the_direction_is_the_models():
    model = trained(data=None, pair=None, train=(corpus() / "train.de", corpus() / "train.en"))
    result = command("evaluate", model, "--data", corpus())
    assert f"First pair  de: {lines('test.de')[0]}" in result.stderr
    assert "the other way" not in result.stderr
    backwards = command("evaluate", model, "--test", corpus() / "test.en", corpus() / "test.de")
    assert "the other way" in backwards.stderr


def test_mistakes_get_a_line(tmp_path):
    (empty := tmp_path / "empty").touch()
    unequal = corpus() / "train.de", corpus() / "test.en"
    assert "either --data" in refusal("evaluate", trained())
    assert "empty" in refusal("evaluate", trained(), "--test", empty, empty)
    assert re.search("200 lines.* 10", refusal("evaluate", trained(), "--test", *unequal))
    assert re.search("200 lines.* 10", refusal("score", trained(), *unequal))


def numbered_table(path, numbers):
    """Pairs that share no sentence, so that any of them can be held out."""
    spelt = (
        (" ".join(WORDS[x][int(d) % 6] for d in f"{n:o}") for x in ("de", "en")) for n in numbers
    )
    path.write_text("".join(f"{de}\t{en}\n" for de, en in spelt), "utf-8")
    return path


def test_a_changed_table_is_scored_on_the_pairs_that_were_held_out_or_refused(tmp_path):
    numbers = [n for n in range(512) if max(f"{n:o}") < "6"]
    table = numbered_table(tmp_path / "pairs.tsv", numbers)
    model = train(tmp_path / "model", data=table, max_steps=2)
    words = model, "--data", table, "--split", "dev"
    before = evaluate(*words)
    assert "no test split" in refusal("evaluate", model, "--data", table)
    numbered_table(table, numbers[1:])
    assert evaluate(*words) == before
    assert evaluate(*words[:-1], "train")["sentences"] == len(numbers) - 1 - before["sentences"]

    other = numbered_table(tmp_path / "other.tsv", range(4096, 4102))
    assert "cannot be recovered" in refusal("evaluate", model, "--data", other, "--split", "dev")
    assert evaluate(model, "--data", other)["sentences"] == 6
    shutil.rmtree(model / "cache")
    assert "cannot be recovered" in refusal("evaluate", *words)
    numbered_table(table, numbers)
    assert evaluate(*words) == before


def test_training_files_alone_are_scored_on_the_models_own_dev_set(tmp_path):
    for name in "train.de", "train.en":
        shutil.copy(corpus() / name, tmp_path)
    own = evaluate(trained(), "--data", corpus(), "--split", "dev")
    assert evaluate(trained(), "--data", tmp_path, "--split", "dev") == own


def test_test_sources_that_were_trained_on_are_counted(tmp_path):
    seen = sum(line in lines("train.de") for line in lines("test.de"))
    bare = shutil.copytree(trained(), tmp_path / "bare", ignore=shutil.ignore_patterns("cache"))
    files = "--test", corpus() / "test.de", corpus() / "test.en"
    for words in (trained(), *files), (bare, "--data", corpus()):
        assert f"{seen} of 10 test sources are in training" in command("evaluate", *words).stderr


def test_the_translations_the_worst_lines_and_the_baseline(tmp_path):
    words = trained(), "--data", corpus(), "--worst", 3
    scores = evaluate(*words, "-o", tmp_path / "out")
    written, wanted = (tmp_path / "out").read_text("utf-8").splitlines(), lines("test.en")
    assert scores["chrf++"] == sacrebleu.corpus_chrf(written, [wanted], word_order=2).score
    assert scores["copy_chrf"] == sacrebleu.corpus_chrf(lines("test.de"), [wanted]).score
    letters = [sum(map(str.isalpha, "".join(side))) for side in (written, wanted)]
    assert scores["length_ratio"] == letters[0] / letters[1]
    assert scores["chrf_interval"][0] < scores["chrf"] < scores["chrf_interval"][1]
    each = sorted(sacrebleu.sentence_chrf(h, [r]).score for h, r in zip(written, wanted))
    assert [line["chrf"] for line in scores["worst"]] == each[:3]
    assert f"Pair {scores['worst'][0]['line']}," in command("evaluate", *words).stdout


def test_the_output_may_not_replace_the_test_set_or_the_model(tmp_path):
    files = [shutil.copy(corpus() / name, tmp_path) for name in ("test.de", "test.en")]
    model = shutil.copytree(trained(), tmp_path / "model")
    before = contents(tmp_path)
    for output in files[1], model / "config.json":
        assert "Choose another" in refusal("evaluate", model, "--test", *files, "-o", output)
    assert contents(tmp_path) == before


def test_a_folder_may_hold_only_a_test_split(tmp_path):
    for name in "test.de", "test.en":
        shutil.copy(corpus() / name, tmp_path)
    assert evaluate(trained(), "--data", tmp_path)["sentences"] == 10
