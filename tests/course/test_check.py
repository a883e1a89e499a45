"""`check-course`, on a recording of a right PyTorch model into which we write mistakes.

benchmarks/course_mistakes.py made the recording, and plants real mistakes with PyTorch.
"""

import ast
import gzip
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from scratchnmt.commands import main
from scratchnmt.course import recording
from scratchnmt.course.check import diagnose, reference_for
from scratchnmt.course.finding import EQUATIONS
from scratchnmt.course.recording import COMBINE, VOCAB, parse
from scratchnmt.course.weights import oracle
from tests.tiny import assert_close, softmax

ROOT = Path(__file__).parents[2]
RECORDED = gzip.decompress((ROOT / "tests/data/course-check/recording.json.gz").read_bytes())
RAGGED, AGAIN, SINGLE, TRAINING, UNMASKED = range(5)


@pytest.fixture
def reply():
    return json.loads(RECORDED)


def calls(reply, trial, name):
    return [call for call in reply["runs"][trial]["calls"] if call["name"] == name]


def spoil(reply, trials, name, side, index, change, turn=0):
    """Change one tensor of one call, and with it the scores."""
    for trial in trials:
        tensors = calls(reply, trial, name)[turn][side]
        tensors[index] = change(np.array(tensors[index])).tolist()
        reply["runs"][trial]["scores"][0] += 1


def crash(reply, trial, name):
    """Stop a run just before its first call of a name."""
    run = reply["runs"][trial]
    del run["scores"], run["calls"][run["calls"].index(calls(reply, trial, name)[0]) :]
    for call in calls(reply, trial, "step"):
        call["outputs"] = []
    run["error"] = "nmt_model.py, line 9: RuntimeError: no"


@pytest.mark.parametrize("hidden_first", [False, True])
def test_the_reference_is_our_model(reply, hidden_first):
    weights, (run, *_), _ = parse(reply)
    expected = oracle(weights, run.trial.sources, run.trial.targets, hidden_first)
    assert_close(reference_for(run, weights, hidden_first).scores, expected.log_likelihoods)


def test_a_right_model_passes(reply):
    finding, passed, variants = diagnose(parse(reply))
    assert (finding, len(passed), variants) == (None, 6, ["(9) is [a; h]"])


def test_the_other_order_in_equation_9_passes_and_is_named(reply):
    def rolled(x):
        return np.roll(x, 7, axis=1).tolist()

    for table in reply["weights"], reply["runs"][RAGGED]["gradients"]:
        table[f"{COMBINE}.weight"] = rolled(table[f"{COMBINE}.weight"])
    finding, _, variants = diagnose(parse(reply))
    assert finding is None
    assert "[h; a]" in variants[0]


@pytest.mark.parametrize(
    ("where", "change", "equation", "cause"),
    [
        (("encoder", "inputs", 0), lambda x: x.clip(0), 1, "ReLU"),
        (("encode", "outputs", 0), lambda x: np.roll(x, 7, 2), 1, "directions are swapped"),
        (("encode", "outputs", 1), np.negative, 3, "last hidden states"),
        (("encode", "outputs", 2), np.negative, 4, "last cells"),
        (("decoder", "inputs", 0), lambda x: np.roll(x, 7, 1), 5, "wrong order"),
        (("att_projection", "outputs", 0), np.negative, 6, "att_projection"),
        ((COMBINE, "inputs", 0), lambda u: u * (np.arange(21) > 0), 8, "weighted by alpha_t"),
        ((COMBINE, "inputs", 0), lambda u: u * (np.arange(21) < 20), 9, "hidden state"),
        ((COMBINE, "outputs", 0), np.negative, 10, "layer"),
        (("step", "outputs", 2), np.arctanh, 11, "tanh is missing"),
        ((VOCAB, "inputs", 0), lambda o: o.swapaxes(0, 1), 12, "first axis"),
    ],
)
def test_a_wrong_value_is_placed_at_its_equation(reply, where, change, equation, cause):
    spoil(reply, [RAGGED, AGAIN], *where, change)
    finding = diagnose(parse(reply)).finding
    assert finding.equation == equation
    assert cause in finding.cause
    assert finding.yours != finding.ours


@pytest.mark.parametrize(
    ("side", "change", "equation", "cause"),
    [
        ("inputs", lambda e, _: np.nan_to_num(e, neginf=0), 6, "mask is missing"),
        ("outputs", lambda _, e: softmax(e.T).T, 7, "over the batch"),
    ],
)
def test_attention_is_looked_into_only_if_its_output_is_wrong(reply, side, change, equation, cause):
    e = np.array(calls(reply, RAGGED, "softmax")[0]["inputs"][0])
    spoil(reply, [RAGGED, AGAIN], "softmax", side, 0, lambda x: change(x, e))
    assert diagnose(parse(reply)).finding.equation == 13
    spoil(reply, [RAGGED, AGAIN], COMBINE, "inputs", 0, np.negative)
    finding = diagnose(parse(reply)).finding
    assert finding.equation == equation
    assert cause in finding.cause


def test_a_stale_output_is_found_at_the_second_step(reply):
    spoil(reply, [RAGGED, AGAIN], "decoder", "inputs", 0, lambda x: x * (np.arange(13) < 6), turn=1)
    finding = diagnose(parse(reply)).finding
    assert (finding.equation, finding.step) == (5, 2)
    assert "stale" in finding.cause


def test_a_detached_output_is_found_by_the_gradients(reply):
    reply["runs"][RAGGED]["gradients"][f"{COMBINE}.weight"][0][0] += 1
    for call in calls(reply, RAGGED, "decoder"):
        call["sources"][0] = ["model_embeddings.target"]
    finding = diagnose(parse(reply)).finding
    assert finding.equation == 5
    assert "through o_prev" in finding.cause


def test_dropout_is_missed_in_training_and_noticed_at_test_time(reply):
    runs = reply["runs"]
    for changed, cause in (
        ([*runs[:3], runs[0], runs[4]], "missing"),
        ([runs[3], *runs[1:]], "Only a tanh"),
    ):
        finding = diagnose(parse(reply | {"runs": changed})).finding
        assert finding.equation == 11
        assert cause in finding.cause
    runs[RAGGED] = runs[TRAINING]
    spoil(reply, [AGAIN], "step", "outputs", 2, lambda o: 2 * o)
    assert "on at test time" in diagnose(parse(reply)).finding.cause


@pytest.mark.parametrize(("layer", "equation"), [("c_projection", 4), ("att_projection", 6)])
def test_a_stray_bias_is_found_even_if_no_score_shows_it(reply, layer, equation):
    reply["weights"][f"{layer}.bias"] = [0.0] * 7
    finding = diagnose(parse(reply)).finding
    assert finding.equation == equation
    assert "stray bias" in finding.cause


@pytest.mark.parametrize(("before", "equation"), [("decoder", 5), ("softmax", 6), (COMBINE, 8)])
def test_a_crash_is_placed_at_the_first_value_that_never_came(reply, before, equation):
    crash(reply, SINGLE, before)
    finding, passed, _ = diagnose(parse(reply))
    assert (finding.equation, finding.trial, len(passed)) == (equation, "a batch of one", 2)
    assert "line 9: RuntimeError" in finding.cause

    squeeze = {"name": "squeeze", "place": "line 8", "inputs": [], "sources": [], "outputs": []}
    reply["runs"][SINGLE]["calls"].append(squeeze)
    finding = diagnose(parse(reply)).finding
    assert (finding.equation, finding.place) == (equation, "line 8")
    assert "squeeze()" in finding.cause


@pytest.mark.parametrize(("side", "equation"), [("source", 1), ("target", 5)])
def test_an_embedding_without_padding_idx_is_found(reply, side, equation):
    reply["padding"][f"model_embeddings.{side}"] = None
    finding = diagnose(parse(reply)).finding
    assert (finding.equation, finding.quantity) == (equation, "padding_idx")


def test_alpha_returned_as_the_scores_is_found(reply):
    calls(reply, RAGGED, "step")[0]["outputs"][3] = calls(reply, RAGGED, "softmax")[0]["outputs"][0]
    finding = diagnose(parse(reply)).finding
    assert finding.equation == 6 and "returns alpha_t" in finding.cause


def test_a_mask_must_be_given_in_training_and_may_be_none_in_the_search(reply):
    crash(reply, UNMASKED, "softmax")
    finding = diagnose(parse(reply)).finding
    assert finding.equation == 6 and "must accept None" in finding.cause
    spoil(reply, [RAGGED, AGAIN], "softmax", "inputs", 0, lambda e: np.nan_to_num(e, neginf=0))
    spoil(reply, [RAGGED, AGAIN], COMBINE, "inputs", 0, np.negative)
    reply["runs"][RAGGED]["had_no_mask"] = True
    assert "is given None" in diagnose(parse(reply)).finding.cause


def check_course(*arguments):
    return CliRunner().invoke(main, ["check-course", *map(str, arguments)], catch_exceptions=False)


def test_the_command_prints_both_values_and_json(reply, monkeypatch):
    monkeypatch.setattr(recording, "run_probe", lambda *_: reply)
    result = check_course(".", "--json")
    assert (result.exit_code, json.loads(result.stdout)["first_wrong_equation"]) == (0, None)
    spoil(reply, [RAGGED, AGAIN], "step", "outputs", 2, np.arctanh)
    result = check_course(".", "--json")
    assert (result.exit_code, json.loads(result.stdout)["first_wrong_equation"]) == (1, 11)
    assert check_course(".").stdout in (ROOT / "docs/course.md").read_text(encoding="utf-8")


def test_a_class_gets_a_result_for_each_folder(reply, monkeypatch, tmp_path):
    replies, run_probe = {"right": json.loads(RECORDED), "wrong": reply}, recording.run_probe
    spoil(reply, [RAGGED, AGAIN], "step", "outputs", 2, np.arctanh)
    monkeypatch.setattr(
        recording, "run_probe", lambda f, *x: replies.get(f.name) or run_probe(f, *x)
    )
    folders, path = ["absent", "wrong", "right"], tmp_path / "results.json"
    result = check_course(*folders, "--gradescope", path, "--points", 13)
    assert result.exit_code == 1
    assert result.stdout.splitlines()[-3:] == [
        "absent  cannot be run",
        "wrong   wrong at (11), in O_t",
        "right   right",
    ]
    assert [test["score"] for test in json.loads(path.read_text())["tests"]] == [0, 10, 13]
    results = json.loads(check_course(*folders, "--json").stdout)["results"]
    assert [(each["name"], each["ok"]) for each in results] == [*zip(folders, [False, False, True])]


@pytest.mark.parametrize(
    ("torch", "flags", "cause"),
    [
        ("raise ImportError(\"No module named 'torch'\")", [], "has no PyTorch"),
        ("import time; time.sleep(60)", ["--time-limit", "0.3"], "within 0.3 seconds"),
        ("import os; os._exit(0)", [], "before it had a result"),
        ("", ["--python", "no-such-python"], "no program no-such-python"),
    ],
)
def test_a_probe_that_cannot_run_is_explained(tmp_path, monkeypatch, torch, flags, cause):
    assert "nmt_model.py. Name the assignment's folder" in check_course(tmp_path).stderr
    (tmp_path / "nmt_model.py").touch()
    (tmp_path / "torch.py").write_text(torch)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    result = check_course(tmp_path, "--python", sys.executable, *flags)
    assert result.exit_code == 1
    assert cause in result.stderr


def test_the_probe_suits_an_older_python_without_scratchnmt():
    source = (ROOT / "scratchnmt/course/probe.py").read_text(encoding="utf-8")
    tree = ast.parse(source, feature_version=(3, 8))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert not [node for node in imports if "scratchnmt" in ast.unparse(node)]


def test_every_note_exists():
    assert all((ROOT / f"derivations/{note}.md").is_file() for _, note in EQUATIONS.values())
