"""Whichever write, sync or rename fails, the old result or the new one is whole."""

import builtins
import errno
import gzip
import io
import itertools
import os
import random
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import scratchnmt
from scratchnmt import UserError
from scratchnmt.course.exchange import export_course
from scratchnmt.storage import files
from scratchnmt.training.data.epochs import Epoch
from tests.runs import as_flags, command, contents, corpus, refusal, settings, train, trained

LINES = ["eins zwei", "fünf null drei"]
SHORT = {"max_steps": 2, "valid_every": 1, "schedule": "plateau", "kernels": "numpy"}
COURSE = {"tokenizer": "bpe", "max_steps": 1}


class PowerCut(BaseException):
    """After it nothing reaches the disk, not even the removal of a draft."""


@contextmanager
def failing(number, folder, error):
    """The `number`-th change under `folder` fails. Yields a list that then holds its name."""
    count, struck = itertools.count(), []

    def watch(module, name, is_change=lambda *_, **__: True):
        real = getattr(module, name)

        def call(*arguments, **keywords):
            ours = str(folder) in repr(arguments).replace("\\\\", "\\") or name == "fsync"
            ours = ours or folder.as_posix() in repr(arguments)
            if struck and error is PowerCut and (ours or "dir_fd" in keywords):
                raise PowerCut
            if ours and is_change(*arguments, **keywords) and next(count) == number:
                struck.append(name)
                if name == "open":  # the file is made, and the disk is full at once
                    real(*arguments, **keywords).close()
                raise error(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return real(*arguments, **keywords)

        patch.setattr(module, name, call)

    with pytest.MonkeyPatch.context() as patch:
        for name in "fsync", "replace", "unlink":
            watch(os, name)
        for name in "mkdir", "rmdir":
            watch(os, name, lambda *_, **__: False)
        for module in io, builtins, *([Path] if sys.version_info < (3, 11) else []):
            watch(module, "open", lambda path, mode="r", *_, **__: mode[0] in "wa")
        watch(files, "save_file")
        yield struck


def each_failure(words, original, folder):
    """Run the command on fresh copies of `original`, failing at each change in turn."""
    rng, kinds = random.Random(1), set()
    for number in itertools.count():
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(original, folder)
        error = rng.choice([OSError, PowerCut])
        with failing(number, folder, error) as struck:
            try:
                result = command(*words)
                assert result.exit_code == 0 or "Error: " in result.stderr
            except PowerCut:
                pass
        if not struck:
            assert result.exit_code == 0 and kinds >= {"open", "fsync", "replace"}, result.stderr
            return
        kinds.update(struck)
        yield


def scores(folder):
    return scratchnmt.load(folder, device="cpu", kernels="numpy").score(LINES, LINES)


@pytest.fixture(autouse=True)
def quick_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


def test_overwriting(tmp_path):
    folder, recipe = tmp_path / "model", {"max_steps": 1, "pair": "en-de", "kernels": "numpy"}
    old, new = scores(trained()), scores(trained(**recipe))
    words, seen = ["train", *as_flags(settings(out=folder, **recipe)), "--overwrite"], []
    for _ in each_failure(words, trained(), folder):
        seen.append([old, new].index(scores(folder)))
        if (folder / ".ready").exists():  # a replacement that was cut off is finished
            assert (
                scores(scratchnmt.train(out=folder, resume=True, device="cpu", kernels="numpy"))
                == new
            )
    assert seen == sorted(seen) and set(seen) == {0, 1}


def test_resuming(tmp_path):
    folder, begun = tmp_path / "model", trained(**SHORT | {"max_steps": 1})
    words = (
        "train",
        "--resume",
        "--out",
        folder,
        "--max-steps",
        2,
        "--device",
        "cpu",
        "--kernels",
        "numpy",
    )
    old, new = scores(begun), scores(trained(**SHORT))
    for _ in each_failure(words, begun, folder):
        assert scores(folder) in (old, new)
        assert command(*words).exit_code == 0 and scores(folder) == new


def test_importing(tmp_path):
    folder, course = tmp_path / "model", tmp_path / "course"
    export_course(trained(**COURSE), course)
    words = "import-course", course, "--out", folder, "--overwrite"
    seen = [scores(folder) for _ in each_failure(words, trained(), folder)]
    assert {tuple(each) for each in seen} == {tuple(scores(trained())), tuple(scores(folder))}
    assert not (folder / "state.safetensors").exists() and not (folder / "cache").exists()


def test_an_export_that_cannot_take_its_place_leaves_the_old_one(tmp_path, monkeypatch):
    export_course(trained(**COURSE), tmp_path)
    before, other, real = contents(tmp_path), trained(**COURSE, pair="en-de"), os.replace

    def replace(start, end):
        if Path(end) == tmp_path / "vocab.json" and Path(start).name == "vocab.json":
            refusing(errno.EIO)()
        real(start, end)

    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(UserError, match="Could not save"):
        export_course(other, tmp_path, overwrite=True)
    assert contents(tmp_path) == before


OUTPUTS = {
    "translate": ("out.txt", "-i", "{corpus}/dev.de"),
    "evaluate": ("out.txt", "--data", "{corpus}"),
    "explain": ("out.html", "eins"),
    "pack": ("out.zip",),
    "plot": ("out.svg",),
    "compare": ("out.svg", "{model}", "--data", "{corpus}"),
}


@pytest.mark.parametrize("name", OUTPUTS)
def test_every_output(name, tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, to, **__: to.write(b"figure"))
    file, *more = (word.format(corpus=corpus(), model=trained(seed=2)) for word in OUTPUTS[name])
    original, path = tmp_path / "original", tmp_path / "work" / file
    original.mkdir()
    (original / file).write_bytes(b"old")
    words = name, trained(), *more, "-o", path
    seen = [path.read_bytes() for _ in each_failure(words, original, path.parent)]
    assert b"old" in seen and {len(each) for each in seen} <= {3, len(path.read_bytes())}
    assert list(path.parent.iterdir()) == [path]


def test_a_size_that_runs_out_of_memory_leaves_the_old_model(tmp_path, monkeypatch):
    folder = shutil.copytree(trained(), tmp_path / "model")
    before = contents(folder)
    monkeypatch.setattr(Epoch, "shares", lambda *_: bytearray(2**60))
    with pytest.raises(UserError, match="Out of memory"):
        train(folder, overwrite=True)
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["config.json", "metrics.jsonl", "cache/mine.npy"])
@pytest.mark.parametrize("flags", [[], ["--resume"], ["--overwrite"]])
def test_a_strangers_files_are_left_alone(tmp_path, name, flags):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    message = refusal("train", *as_flags(settings(out=tmp_path)), *flags)
    assert "not a scratchnmt model" in message and "--overwrite" not in message
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


@pytest.mark.parametrize("name", ["config.json", "source.tokenizer", "cache/dev.json"])
def test_an_output_may_not_be_a_file_of_a_model(tmp_path, name):
    folder = shutil.copytree(trained(), tmp_path / "model")
    before = contents(folder)
    assert "own file" in refusal("translate", folder, "-o", folder / name, text="eins\n")
    assert contents(folder) == before
    assert command("translate", folder, "-o", folder / "out.txt", text="eins\n").exit_code == 0


def test_an_output_named_gz_is_compressed(tmp_path):
    command("translate", trained(), "-o", tmp_path / "out.gz", text="eins\n")
    expected = command("translate", trained(), text="eins\n").stdout_bytes
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()) == expected


def test_exporting_needs_no_temporary_folder(tmp_path, monkeypatch):
    """On Windows, SentencePiece cannot open a file whose path is not ASCII."""
    model = trained(**COURSE)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "没有"))
    export_course(model, tmp_path / "课程")
    assert (tmp_path / "课程/tgt.model").exists()


def refusing(number):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    return refuse


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS])
def test_a_disk_that_cannot_sync_or_lock_still_trains(tmp_path, monkeypatch, caplog, number):
    fcntl = pytest.importorskip("fcntl", reason="Windows locks in another way.")
    expected = scores(trained(**SHORT))
    monkeypatch.setattr(fcntl, "flock", refusing(number))
    monkeypatch.setattr(os, "fsync", refusing(errno.EINVAL))
    assert scores(train(tmp_path, **SHORT)) == expected and "has no locks" in caplog.text


def test_a_file_that_is_held_is_waited_for_and_else_the_result_is_kept(tmp_path, monkeypatch):
    path, real, refusals = tmp_path / "out.txt", os.replace, [3]

    def replace(draft, target):
        if Path(target) == path and refusals[0]:
            refusals[0] -= 1
            refusing(errno.EACCES)()
        real(draft, target)

    model = trained()
    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(files, "HELD_SECONDS", 60)
    assert command("translate", model, "-o", path, text="eins\n").exit_code == 0
    monkeypatch.setattr(files, "HELD_SECONDS", 0)
    refusals[0] = 1
    message = refusal("translate", model, "-o", path, text="eins\n")
    (kept,) = set(tmp_path.iterdir()) - {path}
    assert kept.name in message and kept.read_bytes() == path.read_bytes()


def test_a_file_is_synced_before_it_is_named_and_its_folder_after(tmp_path, monkeypatch):
    path, seen = tmp_path / "file", []
    path.write_bytes(b"old")
    monkeypatch.setattr(
        os, "fsync", lambda fd: seen.append((os.fstat(fd).st_ino, path.read_bytes()))
    )
    files.write_bytes(path, b"new")
    folder = [] if os.name == "nt" else [(tmp_path.stat().st_ino, b"new")]
    assert seen == [(path.stat().st_ino, b"old"), *folder]
    assert list(tmp_path.iterdir()) == [path]
