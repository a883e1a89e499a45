import json
import xml.etree.ElementTree as ET
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from scratchnmt.commands import main
from scratchnmt.decoding.metrics import all_scores
from scratchnmt.evaluation import bootstrap as module
from scratchnmt.evaluation.bootstrap import p_value
from scratchnmt.evaluation.compare import compare, group_by_length, lengthened
from scratchnmt.evaluation.seeds import t_test
from scratchnmt.layers import Weights
from scratchnmt.models import ModelConfig, build_model
from scratchnmt.storage.folder import Metadata, write_metadata, write_weights
from scratchnmt.text.pairs import Pairs
from scratchnmt.text.tokenizers import train_tokenizer

WORDS = ["a", "cat", "dog", "sees", "the", "Red", "ball", "runs"]


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(module, "RESAMPLES", 199)


def sentences(count, seed=0):
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(WORDS, rng.integers(4, 25))) for _ in range(count)]


def with_errors(lines, rate, seed):
    rng = np.random.default_rng(seed)
    return [" ".join("x" if rng.random() < rate else w for w in line.split()) for line in lines]


def compared(references, *outputs, **options):
    systems = [(str(index), lines) for index, lines in enumerate(outputs)]
    return compare(systems, Pairs(references, references), len(references), **options)


@pytest.mark.parametrize("lowercase", [False, True])
def test_scores_are_sacrebleus_overall_and_in_each_band(lowercase):
    references = sentences(90)
    output = [line.lower() for line in with_errors(references, 0.2, 1)]
    comparison = compared(references, references, output, lowercase=lowercase)

    assert len(comparison.bands) > 2
    assert sum(band.lines for band in comparison.bands) == 90
    for title, (_, result) in comparison.results.items():
        key = title.lower()
        assert result.overall.value == all_scores(output, references, lowercase)[key]
        assert result.overall.low < result.overall.value < result.overall.high
        for band, score in zip(comparison.bands, result.by_length, strict=True):
            rows = [
                pair
                for pair in zip(output, references)
                if band.shortest <= len(pair[1].split()) <= band.longest
            ]
            assert len(rows) == band.lines
            assert score.value == all_scores(*zip(*rows), lowercase)[key]


def p_values(references, first, second):
    seeds = [list(range(len(first))), list(range(len(first), len(first) + len(second)))]
    comparison = compared(references, *first, *second, seeds=seeds)
    return [results[1].p_value for results in comparison.group_results.values()]


def test_a_difference_must_be_larger_than_that_between_seeds():
    references = sentences(60)

    def runs(*rates):
        return [with_errors(references, rate, int(1000 * rate)) for rate in rates]

    assert max(p_values(references, runs(0.2, 0.21, 0.22), runs(0.4, 0.41, 0.42))) < 0.01
    assert min(p_values(references, runs(0.1, 0.3, 0.5), runs(0.2, 0.4, 0.6))) > 0.3
    assert p_values(references, runs(0.1), runs(0.5, 0.51)) == [None, None]
    assert p_values(references, runs(0.1, 0.1), runs(0.1, 0.1)) == [1, 1]


def test_and_than_that_between_test_sets_which_are_paired():
    references = sentences(60)
    uneven = [with_errors([line], i % 2 * 0.7, i)[0] for i, line in enumerate(references)]
    one_line_better = [*uneven[:-1], references[-1]]
    assert min(p_values(references, [uneven] * 2, [one_line_better] * 2)) > 0.2
    one_word_less = [line.rpartition(" ")[0] for line in uneven]
    assert p_values(references, [uneven] * 2, [one_word_less] * 2)[1] < 0.01


@pytest.mark.parametrize(("size", "t"), [(2, 4.303), (3, 2.776), (11, 2.086)])
def test_the_t_test_agrees_with_the_tables(size, t):
    sample = np.arange(size) / np.arange(size).std(ddof=1)
    assert t_test(sample, sample + t * (2 / size) ** 0.5) == pytest.approx(0.05, abs=1e-4)


def test_p_is_two_sided():
    drawn = 1.96 + np.random.default_rng(0).standard_normal(20_000)
    scores, zeros = np.array([1.96, *drawn]), np.zeros(20_001)
    assert p_value(scores, zeros) == p_value(zeros, scores) == pytest.approx(0.05, abs=0.005)


def test_chinese_is_measured_and_scored_by_characters():
    comparison = compared(["我喜欢 这只猫。"], ["我喜欢这只狗。"])
    assert (comparison.unit, str(comparison.bands[0])) == ("characters", "7")
    assert comparison.results["BLEU"][0].overall.value > 50


def test_a_missing_translation_is_refused():
    with pytest.raises(ValueError, match="2 translations for 3 references"):
        compared(sentences(3), sentences(2))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 40) | st.integers(0, 5000), min_size=1, max_size=150))
def test_bands_share_out_the_lines_in_order_of_length(lengths):
    lengths = np.array(lengths)
    groups = group_by_length(lengths)
    assert sorted(np.concatenate(groups)) == list(range(len(lengths)))
    assert all(lengths[a].max() < lengths[b].min() for a, b in pairwise(groups))
    assert min(map(len, groups)) >= max(1, min(20, len(lengths) // 6))


def test_bands_end_at_round_numbers_and_a_thin_tail_is_merged():
    lengths = np.array([*range(1, 41)] * 5 + [95])
    assert [lengths[group].max() for group in group_by_length(lengths)] == [10, 20, 30, 95]


def test_joining_keeps_the_sides_aligned_and_chinese_unspaced():
    pairs = Pairs(["一。", "二。", "三。", "四。", "五。"], ["1.", "2.", "3.", "4.", "5."])
    longer = lengthened(pairs, 3)
    assert longer.source == [*pairs.source, "一。二。", "三。四。", "一。二。三。"]
    assert longer.target == [*pairs.target, "1. 2.", "3. 4.", "1. 2. 3."]


def save_model(name, tmp_path, seed, **changes):
    tokenizer = train_tokenizer(sentences(20), "word", 20, role="target", seed=0)
    config = ModelConfig(len(tokenizer), len(tokenizer), embed_size=6, hidden_size=6)
    weights = Weights(build_model(config))
    weights.initialise(seed, uniform=1.0)
    (tmp_path / name).mkdir()
    metadata = Metadata(config, tokenizer, tokenizer, ("de", "en"))
    write_metadata(tmp_path / name, replace(metadata, **changes))
    write_weights(tmp_path / name, weights, weights.values)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model("one", tmp_path, 1)
    save_model("$two$", tmp_path, 2)
    for split in "train", "dev", "test":
        for seed, language in enumerate(["de", "en"]):
            (tmp_path / f"{split}.{language}").write_text("\n".join(sentences(12, seed)))
    search = ["--beam-size", "2", "--max-length", "12", "--device", "cpu"]
    return lambda line: CliRunner().invoke(main, [*line.split(), *search], catch_exceptions=False)


def test_overall_scores_are_those_of_evaluate_even_when_sentences_are_joined(run):
    found = json.loads(run("compare one $two$ --data . --join 3 --json").stdout)
    assert [model["model"] for model in found["models"]] == ["one", "$two$"]
    assert found["models"][0]["chrf"] != found["models"][1]["chrf"]
    for model in found["models"]:
        alone = json.loads(run(f"evaluate {model['model']} --data . --json").stdout)
        assert (model["bleu"], model["chrf"]) == (alone["bleu"], alone["chrf"])
        assert (found["signature"], found["sentences"]) == (alone["signature"], 12)
        assert sum(band["lines"] for band in model["by_length"]) == 12 + 6 + 4
        assert model["by_length"][-1]["longest"] > 25


def test_the_table_and_the_figure_show_each_model(run):
    arguments = "compare one $two$ one --test test.de test.en"
    table, found = (
        run(f"{arguments} -o f.svg").stdout,
        json.loads(run(f"{arguments} --json").stdout),
    )
    rows = [line.split()[1:] for line in table.splitlines() if line.startswith("$two$")]
    two = found["models"][1]
    assert rows[0][2] == f"{two['chrf']:.2f}" and "One run cannot show" in table
    assert rows[2] == [f"{band['chrf']:.1f}" for band in two["by_length"]]
    assert found["models"][2]["chrf_p_value"] is None
    assert {"one", "$two$", "source length in words"} <= set(ET.parse("f.svg").getroot().itertext())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("one $two$", "--data DATA or --test SRC TGT"),
        ("one three --data .", "three"),
        ("one $two$ --data . -o f.gif", ".png or .svg"),
        ("one $two$ --data . -o absent/f.png", "no folder absent"),
    ],
)
def test_a_mistake_is_reported_before_anything_is_translated(run, arguments, message):
    result = run(f"compare {arguments}")
    assert result.exit_code == 1
    assert message in result.stderr
    assert "Translating" not in result.stderr


def test_runs_that_differ_only_in_their_seed_are_judged_together(run, tmp_path):
    for n, (name, lr, seed) in enumerate(zip("abcde", [1, 2, 1, 2, 2], [1, 1, 2, 2, 2])):
        training = {"options": {"lr": lr, "seed": seed}, "fingerprint": {"dev source": name}}
        save_model(name, tmp_path, n, training=training)
    found = json.loads(run("compare a b c d e --data . --json").stdout)
    (first, second), models = found["groups"], found["models"]
    assert (first["models"], second["models"]) == (["a", "c"], ["b", "d"])
    assert first["chrf_mean"] == pytest.approx((models[0]["chrf"] + models[2]["chrf"]) / 2)
    assert f"{second['chrf_p_value']:.3f}" in run("compare a b c d --data .").stdout
    assert "runs of one recipe" in run("compare a c --data .").stdout


def test_an_unfair_comparison_gets_a_warning(run, tmp_path):
    save_model("back", tmp_path, 3, languages=("en", "de"))
    for name in "ab":
        save_model(name, tmp_path, 3, training={"fingerprint": {"dev source": name}})
    assert "back translates en-de" in run("compare one back --data .").stderr
    assert "b had another dev set" in run("compare a b --data . --split dev").stderr
    assert "dev set" not in run("compare a b --data .").stderr
