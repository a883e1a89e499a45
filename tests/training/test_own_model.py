"""An architecture from outside the package trains, resumes and reloads."""

import json
import runpy
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

import scratchnmt
from benchmarks.limits import outcome
from scratchnmt import UserError
from scratchnmt.models import Luong, Plain
from scratchnmt.storage import code
from scratchnmt.storage.class_source import definition
from tests.runs import as_flags, command, refusal, settings, train, trained

LINES = ["eins zwei", "fünf null drei"]
LOUD = """
from scratchnmt.models import Luong, Option
from factors import ONE

class Loud(Luong):
    OPTIONS = Luong.OPTIONS | {"gain": Option(2.0, "Multiplies the source.", (0, 9))}
    PRESETS = {"course": {"conv_width": 0}}

    def encode(self, x, lengths, key):
        return super().encode(x * self.options["gain"] * ONE, lengths, key)

    def encode_backward(self, dcontext, cache):
        return super().encode_backward(dcontext, cache) * self.options["gain"]
"""


@pytest.fixture
def arch(tmp_path):
    (tmp_path / "loud.py").write_text(LOUD)
    (tmp_path / "factors.py").write_text("ONE = 1  # größer als 0\n", "utf-8")
    return f"{tmp_path / 'loud.py'}:Loud"


def forget():
    """As if in a new process."""
    code._classes.clear()


def test_it_trains_resumes_and_loads_from_its_copy_only_when_trusted(tmp_path, arch):
    folder, recipe = (
        tmp_path / "model",
        {"arch": arch, "gain": 3, "schedule": "plateau", "log_every": 3},
    )
    calm = train(tmp_path / "calm", **recipe, max_steps=12)
    assert command("train", *as_flags(settings(out=folder, **recipe, max_steps=6))).exit_code == 0
    model = json.loads((folder / "config.json").read_text())["model"]
    assert (model["arch"], model["own"]) == ("loud.py:Loud", {"conv_width": 0, "gain": 3})
    (tmp_path / "factors.py").write_text("ONE = 1.0")
    with pytest.raises(UserError, match=r"source of loud\.py:Loud has changed"):
        train(folder, resume=True, **recipe)

    for name in "loud.py", "factors.py":
        (tmp_path / name).unlink()
    forget()
    resume = "train", "--resume", "--out", folder, "--max-steps", 12, "--kernels", "numpy"
    for words in (
        resume,
        ("translate", folder),
        ("train", "--init-from", folder, "--out", calm / "x"),
    ):
        assert "--trust-code" in refusal(*words)
    with pytest.raises(UserError, match="--trust-code"):
        scratchnmt.load(folder, trust_code="no")
    edited = shutil.copytree(folder, tmp_path / "edited") / "config.json"
    config = json.loads(edited.read_text())
    config["training"]["options"]["arch"] = "luong"
    edited.write_text(json.dumps(config))
    assert "--arch was" in refusal("train", "--resume", "--out", edited.parent, "--arch", "luong")
    assert command("pack", folder, "-o", tmp_path / "early.zip").exit_code == 0
    assert not code._classes  # none of those ran the source
    assert command(*resume, "--trust-code").exit_code == 0
    assert outcome(folder) == outcome(calm)

    command("pack", folder, "-o", tmp_path / "model.zip")
    expected = scratchnmt.load(folder, trust_code=True).score(LINES, LINES)
    forget()
    assert "--trust-code" in refusal("translate", tmp_path / "model.zip")
    assert scratchnmt.load(tmp_path / "model.zip", trust_code=True).score(LINES, LINES) == expected
    (folder / "architecture/loud.py").write_text("")
    assert "loud.py is damaged" in refusal("translate", folder, "--trust-code")


def test_a_wrong_gradient_stops_it_before_it_starts(tmp_path, arch):
    (tmp_path / "factors.py").write_text("ONE = 2")
    with pytest.raises(UserError, match="source_words"):
        train(tmp_path / "model", arch=arch)
    assert not (tmp_path / "model").exists()


SCRIPT = """
import scratchnmt
from scratchnmt.models import Luong
for SCALE in 2, 3:
    pass

def scaled(x):
    return x * SCALE

class Loud(Luong):
    shift = 0.0

    def encode(self, x, lengths, key):
        folder = scaled(x) + self.shift
        return super().encode(folder, lengths, key)

    def encode_backward(self, dcontext, cache):
        return scaled(super().encode_backward(dcontext, cache))

for Loud.shift in 0.0, 0.5:
    pass
Loud.OPTIONS = Luong.OPTIONS | dict(cell=Luong.OPTIONS["cell"]._replace(default="gru"))
folder = scratchnmt.train(arch=Loud, **{settings})
print(scratchnmt.load(folder, trust_code=True).score({lines}, {lines}))
"""


def test_a_class_in_a_script_is_kept_without_the_rest_of_the_script(tmp_path):
    given = settings(out=str(tmp_path / "model"), max_steps=2)
    (tmp_path / "script.py").write_text(SCRIPT.format(settings=given, lines=LINES), "utf-8")
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, check=True)
    assert "train" not in (tmp_path / "model/architecture/user_model.py").read_text()
    found = scratchnmt.load(tmp_path / "model", trust_code=True).score(LINES, LINES)
    assert found == pytest.approx(json.loads(done.stdout))


def test_a_class_in_a_notebook_is_taken_from_the_latest_cells(tmp_path, monkeypatch):
    cells = [
        "from math import *",
        "class A: n = 1",
        "oops(",
        "N = 2; big = 1 / 0",
        "class A: n = N * e",
    ]
    monkeypatch.setitem(sys.modules, "notebook", SimpleNamespace(_ih=cells))
    (tmp_path / "cut.py").write_text(definition(type("A", (), {"__module__": "notebook"})))
    assert runpy.run_path(tmp_path / "cut.py")["A"].n == pytest.approx(5.43656)


def test_a_class_whose_source_cannot_be_kept_serves_its_own_process(tmp_path, caplog):
    def with_gain(gain):
        class Local(Luong):
            def encode(self, x, lengths, key):
                return super().encode(x * gain, lengths, key)

            def encode_backward(self, dcontext, cache):
                return super().encode_backward(dcontext, cache) * gain

        return Local

    folder = train(tmp_path / "first", arch=with_gain(1), max_steps=1)
    assert "only this process" in caplog.text
    before = scratchnmt.load(folder, trust_code=True).score(LINES, LINES)
    train(tmp_path / "second", arch=with_gain(-3), max_steps=1)
    assert scratchnmt.load(folder, trust_code=True).score(LINES, LINES) == before
    forget()
    with pytest.raises(UserError, match="no source"):
        scratchnmt.load(folder, trust_code=True)


def test_one_of_our_classes_is_its_name(tmp_path):
    assert scratchnmt.load(train(tmp_path, arch=Plain, max_steps=1)).metadata.model.arch == "plain"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"arch": "plain", "attention": "dot"}, "--attention belongs to --arch luong"),
        ({"arch": "plain", "encoder_layers": 2}, "one encoder layer"),
        ({"conv_width": -1}, "--conv-width is a whole number from 0"),
        ({"share_embeddings": True, "joint_vocab": False}, "--joint-vocab"),
        ({"arch": int}, "--arch is one of"),
    ],
)
def test_an_option_must_suit_the_architecture(tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        train(tmp_path, **change)


def test_an_architectures_options_are_kept_by_resuming_and_fine_tuning(tmp_path):
    parent = trained(cell="gru", max_steps=1)
    child = train(tmp_path / "child", init_from=parent, max_steps=1)
    assert scratchnmt.load(child).metadata.model.own == {"cell": "gru"}
    with pytest.raises(UserError, match="--cell was gru and is now lstm"):
        train(shutil.copytree(parent, tmp_path / "copy"), resume=True, cell="lstm")


def test_a_flag_that_an_architecture_does_not_read_is_warned_of(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(Plain, "UNUSED", {"dropout": "It has none.", "layer_norm": ""}, False)
    train(tmp_path, arch="plain", max_steps=1)
    assert "--dropout means nothing to --arch plain. It has none." in caplog.text
    assert "--layer-norm" not in caplog.text


def test_overwriting_replaces_the_kept_source_and_no_file_of_the_users(tmp_path, arch, caplog):
    folder = shutil.copytree(trained(), tmp_path / "model")
    for package in folder / "architecture", tmp_path / "parts":
        package.mkdir()
        (package / "mine.py").write_text("")
    (tmp_path / "factors.py").write_text("import parts.mine\nONE = 1")
    for change, kept in ({"arch": arch}, {"loud", "factors"}), ({}, set()):
        train(folder, overwrite=True, max_steps=1, **change)
        assert {path.stem for path in (folder / "architecture").iterdir()} == {"mine", *kept}
    assert "no copy of the package" in caplog.text
