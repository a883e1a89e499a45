"""Starting a run, and what goes wrong during one."""

import itertools
import json
import logging
import shutil
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

import scratchnmt
from benchmarks.limits import outcome
from scratchnmt import UserError
from scratchnmt.options import Options
from scratchnmt.storage.folder import SearchDefaults, read_model
from scratchnmt.storage.layout import STATE, WEIGHTS
from scratchnmt.training import loop, run
from scratchnmt.training.data.epochs import Epoch
from scratchnmt.training.loop import Trainer
from scratchnmt.training.monitoring import validation
from scratchnmt.training.monitoring.validation import improves
from scratchnmt.training.schedule import learning_rate
from scratchnmt.training.step import Step
from tests.runs import FLUENT, contents, corpus, fluent, rows, train, trained, write_corpus


def test_the_metrics_count_target_pieces(tmp_path):
    train(tmp_path, max_steps=None, max_epochs=1, log_every=100, valid_every=100, lr=1e-12)
    training, validation = rows(tmp_path)
    pieces = len((corpus() / "train.en").read_text().split()) + 200
    assert training["tokens_per_second"] * training["seconds"] == pytest.approx(pieces, rel=0.2)
    assert training["loss"] == pytest.approx(np.log(validation["dev_perplexity"]), rel=0.02)
    assert (training["step"], training["epoch"]) == (9, 1)


def test_the_best_weights_are_kept():
    folder = trained(lr=2.0, valid_every=1, max_steps=8, schedule="linear", warmup=0.9)
    scores = [row["dev_perplexity"] for row in rows(folder) if "dev_perplexity" in row]
    dev = [(corpus() / f"dev.{side}").read_text("utf-8").splitlines() for side in ("de", "en")]
    assert scratchnmt.load(folder).perplexity(*dev) == pytest.approx(min(scores), rel=1e-4)
    assert min(scores) < scores[-1]


def test_noise_in_bleu_does_not_beat_perplexity():
    best = {"bleu": 0.014, "perplexity": 2994}
    assert improves({"bleu": 0.011, "perplexity": 2507}, best)
    assert improves({"bleu": 0.2, "perplexity": 4000}, best)
    assert not improves(best, best)


def test_the_rate_rises_and_then_falls():
    options = Options(lr=2.0, schedule="linear", warmup=0.2)
    rates = [learning_rate(options, share, 0) for share in (0, 0.1, 0.2, 0.6, 1, 1.5)]
    assert rates == pytest.approx([0, 1, 2, 1, 0, 0])


def test_a_model_is_not_overwritten_unasked(tmp_path):
    folder = shutil.copytree(trained(), tmp_path / "model")
    (folder / "notes.txt").write_text("mine")
    before = contents(folder)
    for change, message in [
        ({}, "--overwrite"),
        ({"overwrite": True, "resume": True}, "not both"),
        ({"overwrite": True, "data": "missing"}, "no file or folder"),
        ({"overwrite": True, "init_from": folder}, "same folder"),
    ]:
        with pytest.raises(UserError, match=message):
            train(folder, **change)
        assert contents(folder) == before
    train(folder, overwrite=True, max_steps=4)
    assert rows(folder)[-1]["step"] == 4 and (folder / "notes.txt").read_text() == "mine"


def test_resume_does_not_replace_a_model_without_a_state(tmp_path):
    folder = shutil.copytree(trained(), tmp_path / "model")
    (folder / "state.safetensors").unlink()
    with pytest.raises(UserError, match="--init-from"):
        train(folder, resume=True)


def test_runs_are_numbered_and_a_refused_one_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert train(None, max_steps=1).as_posix() == "runs/1"
    with pytest.raises(UserError):
        train(None, pair="de-fr")
    assert train(None, max_steps=1).as_posix() == "runs/2"


@contextmanager
def room_for(size):
    """The system refuses to make a file larger than this, as it does on a full disk."""
    resource = pytest.importorskip("resource", reason="Windows cannot limit the size of files.")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    logging.disable()  # pytest keeps standard error in a file
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        logging.disable(logging.NOTSET)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "state.safetensors"])
def test_a_full_disk_leaves_the_last_save_whole(name, tmp_path):
    recipe = {"schedule": "plateau", "max_steps": 12}
    calm = trained(**recipe)
    train(tmp_path, **recipe | {"max_steps": 6})
    before = (tmp_path / "state.safetensors").read_bytes()
    with pytest.raises(UserError, match="make room"), room_for((calm / name).stat().st_size // 2):
        train(tmp_path, resume=True, **recipe)
    assert (tmp_path / "state.safetensors").read_bytes() == before
    assert read_model(tmp_path) and not list(tmp_path.glob(".*partial"))
    train(tmp_path, resume=True, **recipe)
    assert outcome(tmp_path)["best weights"] == outcome(calm)["best weights"]


def test_a_row_cut_short_by_a_full_disk_is_written_again(tmp_path):
    recipe = {"log_every": 1, "max_steps": 60, "valid_every": 60}
    calm = trained(**recipe)
    with pytest.raises(UserError, match="--accumulate"), pytest.MonkeyPatch.context() as patch:
        patch.setattr(Epoch, "shares", lambda *_: np.empty(2**60, np.uint8))
        train(tmp_path, **recipe)  # stops after the save of step 0
    with pytest.raises(UserError, match=r"metrics\.jsonl.*make room"), room_for(5000):
        train(tmp_path, resume=True, **recipe)
    train(tmp_path, resume=True, **recipe)
    assert outcome(tmp_path) == outcome(calm)


@pytest.fixture
def poison(monkeypatch):
    """The set of updates whose gradient is not finite."""
    steps, original = set(), Step.update

    def update(self, step, rate):
        if step in steps:
            self.optimizer.weights.grads[0] = np.inf if step % 2 else np.nan
        original(self, step, rate)

    monkeypatch.setattr(Step, "update", update)
    return steps


def test_a_gradient_that_is_not_finite_is_skipped(tmp_path, poison, caplog):
    recipe = {"schedule": "plateau", "valid_every": 100}
    four = trained(**recipe, max_steps=4)
    poison |= {5, 6}
    train(tmp_path, **recipe, max_steps=6)
    assert outcome(tmp_path)["best weights"] == outcome(four)["best weights"]
    assert "Skipped 2 updates" in caplog.text


def test_a_run_of_them_stops_with_advice(tmp_path, poison):
    poison |= set(range(8, 1000))
    with pytest.raises(UserError, match=r"not finite for 2\d steps in a row.*--lr"):
        train(tmp_path, max_steps=1000)
    assert read_model(tmp_path)


def test_a_wild_rate_stops_with_advice(tmp_path):
    with pytest.raises(UserError, match="lower --lr"):
        train(tmp_path, lr=1000, weight_decay=10, max_steps=100)
    assert all(np.isfinite(list(row.values())).all() for row in rows(tmp_path))


def test_running_out_of_memory_names_the_flag(tmp_path, monkeypatch):
    monkeypatch.setattr(Epoch, "shares", lambda *_: np.empty(2**60, np.uint8))
    with pytest.raises(UserError, match=r"Out of memory.*--batch-size"):
        train(tmp_path)


def test_init_from_starts_from_the_parent(tmp_path):
    parent, data = fluent(), write_corpus(tmp_path / "new", seed=1)
    before = contents(parent)
    child = scratchnmt.train(
        init_from=parent, data=data, pair="de-en", out=tmp_path / "child", max_steps=2, lr=1e-9
    )
    np.testing.assert_allclose(*(read_model(f).weights.values for f in (child, parent)), atol=1e-6)
    assert (child / "source.tokenizer").read_bytes() == before[parent / "source.tokenizer"]
    assert contents(parent) == before


def test_init_from_learns_new_text(tmp_path):
    data = write_corpus(tmp_path / "new")
    for path in data.glob("*.en"):
        path.write_text(path.read_text().replace("one", "five"))
    sizes = {"embed_size": None, "hidden_size": None, "max_steps": 60, "lr": 0.005}
    child = train(tmp_path / "child", init_from=fluent(), data=data, **sizes)
    assert scratchnmt.load(fluent()).translate(["drei eins"]) == ["three one"]
    assert scratchnmt.load(child).translate(["drei eins"]) == ["three five"]


def test_init_from_keeps_the_shape_and_notices_the_direction(tmp_path, caplog):
    with pytest.raises(UserError, match="--embed-size was 8 and is now 9"):
        train(tmp_path, init_from=trained(), embed_size=9)
    train(tmp_path, init_from=trained(), pair="en-de", max_steps=1)
    assert "the other way" in caplog.text


def test_one_language_on_both_sides_with_a_joint_vocabulary(tmp_path):
    files = corpus() / "train.en", corpus() / "train.en"
    train(tmp_path, data=None, pair="en-en", train=files, joint_vocab=True, **FLUENT)
    translator = scratchnmt.load(tmp_path)
    assert translator.source.to_bytes() == translator.target.to_bytes()
    assert translator.translate(["two five one"]) == ["two five one"]
    assert json.loads((tmp_path / "config.json").read_text())["languages"] == ["en", "en"]


def test_init_from_warns_of_text_that_the_parent_cannot_read(tmp_path, caplog):
    train(tmp_path / "same", init_from=trained(), max_steps=1)
    assert "cannot read" not in caplog.text
    train(tmp_path / "other", init_from=trained(), pair="zh-en", max_steps=1)
    assert "cannot read the source text: 100% of its pieces are unknown" in caplog.text


def test_a_diverged_run_keeps_its_last_good_state(tmp_path, caplog):
    recipe = {"schedule": "linear", "valid_every": 100, "save_every": 0}
    folder = shutil.copytree(fluent(), tmp_path / "model")
    before = {name: (folder / name).read_bytes() for name in (STATE, WEIGHTS)}
    scratchnmt.train(out=folder, resume=True, lr=1000, max_steps=210, save_every=0)
    assert "The save of step 200 is untouched" in caplog.text
    assert before == {name: (folder / name).read_bytes() for name in before}
    scratchnmt.train(out=folder, resume=True, lr=0.001, max_steps=210)
    assert rows(folder)[-1]["step"] == 210 and rows(folder)[-1]["dev_perplexity"] < 2
    before = contents(folder)
    with pytest.raises(UserError, match="earlier model is untouched"):
        train(folder, overwrite=True, lr=1000, **recipe)
    assert contents(folder) == before


def test_validation_takes_a_tenth_of_a_time_budget(tmp_path, monkeypatch):
    """By a clock on which a step takes a second, and a dev pair a quarter of one."""
    now, step = [0.0], Trainer.train_step

    def train_step(trainer):
        now[0] += 1
        step(trainer)

    def validate(translator, data, select_by):
        now[0] += len(data.dev_sources) / 4
        return {"perplexity": 1 / now[0]}, []

    clock = SimpleNamespace(monotonic=lambda: now[0], perf_counter=lambda: now[0])
    monkeypatch.setattr(Trainer, "train_step", train_step)
    for module in loop, validation:
        monkeypatch.setattr(module, "time", clock)
        monkeypatch.setattr(module, "validate", validate)
    train(tmp_path, max_steps=None, max_minutes=1, valid_every=0)
    assert [row["step"] for row in rows(tmp_path) if "dev_perplexity" in row] == [25, 48, 55]


def test_a_slow_warm_up_changes_neither_the_budget_nor_the_schedule(tmp_path, monkeypatch):
    budget, runs = {"max_steps": None, "max_minutes": 1, "valid_every": 100}, []
    for compiling in 0, 39:
        ticks = itertools.count(step=3)
        monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=ticks.__next__))
        waits = itertools.islice(ticks, compiling // 3)
        monkeypatch.setattr(Step, "warm_up", lambda *_, waits=waits: list(waits))
        runs.append(rows(train(tmp_path / str(compiling), **budget)))
    assert runs[0] == runs[1] and runs[0][-1]["step"] == 20


def test_a_run_with_no_budget_of_its_own_ends_when_dev_stalls(tmp_path, monkeypatch, caplog):
    scores = {"perplexity": 9.0, "bleu": 1.0, "chrf": 20.0}
    monkeypatch.setattr(loop, "validate", lambda *_: (scores, []))
    small = {"preset": "small", "select_by": None, "valid_every": 2}
    with caplog.at_level("INFO"):
        assert rows(train(tmp_path, max_steps=None, **small))[-1]["step"] == 8
    assert "ends early" in caplog.text
    assert rows(scratchnmt.train(out=tmp_path, resume=True, max_steps=20))[-1]["step"] == 20


def test_a_device_that_fails_its_check_leaves_no_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "checked", Mock(side_effect=UserError("Wrong.")))
    with pytest.raises(UserError, match="Wrong"):
        train(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_the_search_is_tuned_once_even_if_the_run_stopped_just_before(tmp_path, monkeypatch):
    tuning = Mock(side_effect=[KeyboardInterrupt, SearchDefaults(no_repeat_ngram=3)])
    monkeypatch.setattr(run, "tune_search", tuning)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, tune_search=True, max_steps=1)
    for _ in range(2):
        scratchnmt.train(out=tmp_path, resume=True, device="cpu")
        assert read_model(tmp_path).metadata.search.no_repeat_ngram == 3
