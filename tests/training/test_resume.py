"""However a run is stopped, it ends as an undisturbed one does."""

import itertools
import shutil
import signal
import subprocess
import time
from types import SimpleNamespace

import pytest

import scratchnmt
from benchmarks.limits import kill_repeatedly, outcome
from scratchnmt import UserError
from scratchnmt.training import loop
from scratchnmt.training.interrupts import Interrupted
from scratchnmt.training.monitoring import validation
from tests.runs import (
    PROGRAM,
    as_flags,
    contents,
    corpus,
    needs_signals,
    rows,
    settings,
    train,
    trained,
    write_corpus,
)

PLATEAU = {"schedule": "plateau", "lr": 0.5, "valid_every": 2}
RECIPES = {
    "plain": {},
    "epochs": {"max_steps": None, "max_epochs": 3, "valid_every": 0, "warmup": 0.2},
    "sampling": {"tokenizer": "bpe", "subword_sampling": 0.3, "max_steps": None, "max_epochs": 3},
    "tokens": {"batch_size": None, "batch_tokens": 90, "loss_per": "token", "accumulate": 2},
    "r-drop": {"consistency": 1.0, "word_dropout": 0.1, "label_smoothing": 0.1},
    "averaging": {"averaging": 0.9, "weight_decay": 0.1, "select_by": "bleu"},
    "adadelta": {"optimizer": "adadelta", "lr": 1.0, "arch": "bahdanau"},
    "transformer": {"arch": "transformer", "heads": 2, "feedforward_size": 16},
    "plateau": PLATEAU,
    "plateau-averaging": PLATEAU | {"averaging": 0.5, "arch": "plain"},
}


class PowerCut(Exception):
    pass


@pytest.fixture
def at_step(monkeypatch):
    """Arranges for something to happen, once, when a run begins a step."""
    events, original = {}, loop.Trainer.train_step

    def train_step(trainer):
        events.pop(trainer.progress.step + 1, lambda: None)()
        original(trainer)

    monkeypatch.setattr(loop.Trainer, "train_step", train_step)
    return events


def terminate():
    signal.raise_signal(signal.SIGTERM)


def cut_power():
    raise PowerCut


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_resumes_exactly(name, tmp_path, at_step):
    calm = trained(**RECIPES[name])
    at_step |= {3: terminate, 9: terminate, 11: cut_power, 14: terminate}
    with pytest.raises(Interrupted, match="Saved at step 3"):
        train(tmp_path, **RECIPES[name])
    for stop in Interrupted, PowerCut, Interrupted:
        with pytest.raises(stop):
            scratchnmt.train(out=tmp_path, resume=True, device="cpu", kernels="numpy")
    train(tmp_path, resume=True, **RECIPES[name])
    assert outcome(tmp_path) == outcome(calm)


def test_fine_tuning_resumes_from_its_own_state(tmp_path, at_step):
    recipe = {"init_from": trained(), "lr": None}
    calm = trained(**recipe)
    at_step[5] = terminate
    with pytest.raises(Interrupted):
        train(tmp_path, resume=True, **recipe)
    assert outcome(train(tmp_path, resume=True, **recipe)) == outcome(calm)


def test_a_plateau_halves_the_rate_and_goes_back(tmp_path, monkeypatch):
    """The dev scores are scripted: better at steps 2 and 6, and worse ever after."""
    scores, seen = iter([5, 6, 4, 7, 7, 7, 7]), {}
    monkeypatch.setattr(loop, "validate", lambda *_: ({"perplexity": next(scores)}, []))
    original = loop.Trainer.train_step

    def train_step(trainer):
        seen[trainer.progress.step] = trainer.weights.values.tobytes()
        original(trainer)

    monkeypatch.setattr(loop.Trainer, "train_step", train_step)
    train(tmp_path, schedule="plateau", valid_every=2, log_every=2, lr=0.16)
    rates = [row["lr"] for row in rows(tmp_path) if "lr" in row]
    assert rates == [0.16, 0.16, 0.08, 0.08, 0.04, 0.02, 0.01]
    assert seen[4] == seen[2] != seen[6] == seen[8] == seen[12]
    assert [path.name for path in tmp_path.glob("rewind*")] == ["rewind-6.safetensors"]


@needs_signals
def test_sigkill_loses_nothing(tmp_path):
    recipe = {"max_steps": 150, "valid_every": 10, "log_every": 1, "save_every": 0.002}
    calm = trained(**recipe)
    assert kill_repeatedly(as_flags(settings(**recipe)), tmp_path, [0, 900, 2500, 4000], 1) >= 2
    train(tmp_path, resume=True, **recipe)
    assert outcome(tmp_path) == outcome(calm)
    assert [row["step"] for row in rows(tmp_path) if "loss" in row] == list(range(1, 151))
    assert not list(tmp_path.glob(".*partial"))


@needs_signals
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_saves_first_and_the_folder_is_not_shared(name, tmp_path):
    number = getattr(signal, name)
    flags = as_flags(settings(max_steps=10**6, valid_every=10**6, out=tmp_path))
    with subprocess.Popen([*PROGRAM, "train", *flags], stderr=subprocess.PIPE, text=True) as run:
        try:
            next(line for line in run.stderr if line.startswith("step "))
            with pytest.raises(UserError, match="Another run"):
                train(tmp_path, overwrite=True)
        finally:
            run.send_signal(number)
        last = run.stderr.read().splitlines()[-1]
    assert run.returncode == 128 + number and f"--resume --out {tmp_path}" in last
    step = int(last.removeprefix("Saved at step ").partition(".")[0])
    scratchnmt.train(out=tmp_path, resume=True, max_steps=1)  # already spent: it only validates
    assert rows(tmp_path)[-1]["step"] == step >= 4


def test_a_closed_log_does_not_stop_the_run(tmp_path):
    """As when Ctrl-C ends the `tee` of `train 2>&1 | tee log` first."""
    command = [*PROGRAM, "train", *as_flags(settings(out=tmp_path))]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as run:
        run.stderr.close()
    assert rows(tmp_path)[-1]["step"] == settings()["max_steps"]


def test_a_second_ctrl_c_does_not_wait(tmp_path, at_step):
    at_step[2] = lambda: [signal.raise_signal(signal.SIGINT) for _ in range(2)]
    before = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt) as stop:
        train(tmp_path)
    assert stop.type is KeyboardInterrupt and signal.getsignal(signal.SIGINT) is before


def test_a_time_budget_goes_on_with_what_was_left(tmp_path, monkeypatch, at_step):
    ticks = itertools.count(step=3)  # a step takes three seconds
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: next(ticks)))
    monkeypatch.setattr(validation, "time", SimpleNamespace(perf_counter=lambda: 0.0))
    budget = {"max_steps": None, "max_minutes": 1, "valid_every": 0}
    calm = train(tmp_path / "calm", **budget)
    at_step[7] = terminate
    with pytest.raises(Interrupted):
        train(tmp_path / "stopped", **budget)
    ticks = itertools.count(time.time() // 1, step=3)
    stopped = train(tmp_path / "stopped", resume=True, **budget)
    assert rows(stopped) == rows(calm) and outcome(stopped) == outcome(calm)
    assert [row["seconds"] for row in rows(stopped) if "seconds" in row] == [12, 24, 36, 48, 60]


@pytest.fixture
def finished(tmp_path):
    return shutil.copytree(trained(), tmp_path / "moved")


def test_resume_starts_on_an_empty_folder_and_leaves_a_finished_one(tmp_path):
    train(tmp_path, resume=True)
    before = contents(tmp_path)
    assert outcome(tmp_path) == outcome(trained())
    train(tmp_path, resume=True)
    assert contents(tmp_path) == before


def test_a_run_that_never_saved_is_not_replaced_by_the_demo(finished):
    for name in "state.safetensors", "model.safetensors":
        (finished / name).unlink()
    before = contents(finished)
    with pytest.raises(UserError, match="before its first save"):
        scratchnmt.train(out=finished, resume=True)
    assert contents(finished) == before
    assert rows(train(finished, resume=True))[-1]["step"] == settings()["max_steps"]


def test_a_larger_budget_trains_on(finished):
    scratchnmt.train(out=finished, resume=True, max_steps=32)
    assert [row["step"] for row in rows(finished) if "loss" in row] == list(range(4, 33, 4))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hidden_size": 10}, "--hidden-size was 8 and is now 10"),
        ({"arch": "plain"}, "--arch was luong and is now plain"),
        ({"seed": 2}, "--seed was 1 and is now 2"),
        ({"init_from": "parent"}, "did not begin with --init-from"),
        ({"preset": "best"}, "--preset was course"),
        ({"pair": "en-de"}, "training source, training target, dev source, dev target"),
    ],
)
def test_another_run_is_refused_by_name(finished, change, message):
    before = contents(finished)
    with pytest.raises(UserError, match=message):
        train(finished, resume=True, **change)
    assert contents(finished) == before


def test_a_corpus_may_move_or_be_saved_again_but_not_change(finished, tmp_path):
    data = write_corpus(tmp_path / "data")
    text = (data / "train.en").read_bytes()
    (data / "train.en").write_bytes(text.replace(b"\n", b"\r\n"))
    train(finished, resume=True, data=data)
    (data / "train.en").write_bytes(text.replace(b"one", b"two", 1))
    with pytest.raises(UserError, match=r"corpus has changed \(training target\)"):
        scratchnmt.train(out=finished, resume=True)


def test_relative_paths_resume_from_anywhere(tmp_path, monkeypatch):
    for home in "HOME", "USERPROFILE":
        monkeypatch.setenv(home, str(corpus()))
    monkeypatch.chdir(corpus())
    train(tmp_path, data=None, train=("train.de", "~/train.en"), max_steps=2, kernels="numpy")
    monkeypatch.chdir(tmp_path)
    assert (
        rows(scratchnmt.train(out=".", resume=True, max_steps=4, kernels="numpy"))[-1]["step"] == 4
    )


@pytest.mark.parametrize("truncated", [False, True])
def test_lost_best_weights_are_written_again(finished, truncated, caplog):
    path = finished / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-99]) if truncated else path.unlink()
    train(finished, resume=True)
    assert ("is damaged" in caplog.text) == truncated
    assert scratchnmt.load(finished).translate(["eins"]) != [""]


def test_an_edited_recipe_is_noticed(finished):
    config = finished / "config.json"
    config.write_text(config.read_text().replace('"batch_size": 24', '"batch_size": 94'))
    with pytest.raises(UserError, match="disagree on batch_size"):
        scratchnmt.train(out=finished, resume=True, max_steps=30)


def test_an_interrupted_replacement_leaves_the_old_model_and_resumes(finished, at_step):
    recipe, old = {"seed": 2}, outcome(finished)
    calm = trained(**recipe)
    at_step[3] = terminate
    with pytest.raises(Interrupted, match="earlier model stays"):
        train(finished, overwrite=True, **recipe)
    assert outcome(finished) == old
    scratchnmt.train(out=finished, resume=True, device="cpu", kernels="numpy")
    assert outcome(finished) == outcome(calm) and not (finished / ".new").exists()


def test_a_run_on_compiled_kernels_resumes_exactly(tmp_path, at_step):
    calm = trained(kernels="auto")
    at_step[9] = terminate
    with pytest.raises(Interrupted):
        train(tmp_path, kernels="auto")
    scratchnmt.train(out=tmp_path, resume=True, device="cpu")
    assert outcome(tmp_path) == outcome(calm)


def test_a_run_begun_on_numpy_resumes_on_whatever_kernels_there_are(tmp_path, at_step):
    expected = [row.get("loss", 0) for row in rows(trained())]
    at_step[9] = terminate
    with pytest.raises(Interrupted):
        train(tmp_path, kernels="numpy")
    scratchnmt.train(out=tmp_path, resume=True, device="cpu")
    assert [row.get("loss", 0) for row in rows(tmp_path)] == pytest.approx(expected, rel=1e-3)


def test_failures_by_divergence_do_not_finish_a_plateau(tmp_path, caplog):
    train(tmp_path, schedule="plateau", valid_every=2, max_steps=4)
    again = {"out": tmp_path, "resume": True, "save_every": 0, "device": "cpu"}
    scratchnmt.train(**again, lr=1000, max_steps=40)
    assert "The save of step 4 is untouched" in caplog.text
    assert rows(scratchnmt.train(**again, lr=0.01, max_steps=8))[-1]["step"] == 8


def test_two_files_are_not_resumed_as_other_languages(tmp_path):
    train(tmp_path, data=None, train=(corpus() / "train.de", corpus() / "train.en"), max_steps=1)
    with pytest.raises(UserError, match="its --pair is de-en"):
        scratchnmt.train(out=tmp_path, resume=True, pair="fr-es")
