"""The first run's comparison with NumPy, and going on when graphs cannot be recorded."""

import logging
from dataclasses import replace

import numpy as np
import pytest

from scratchnmt.backend import CPU, get_device
from scratchnmt.backend.cuda.graphs import Replayed, Uploads
from scratchnmt.backend.cuda.kernels import Kernels
from scratchnmt.backend.cuda.products import Products
from scratchnmt.decoding.beam import BeamSearch
from scratchnmt.errors import UserError
from scratchnmt.models import ARCHITECTURES, Luong, ModelConfig
from scratchnmt.training import selfcheck
from scratchnmt.training.selfcheck import checked
from tests.backend.test_commands import corpus, figures, train  # noqa: F401  (corpus is a fixture)
from tests.tiny import SOURCES, tiny_model

CONFIG = ModelConfig(8000, 4000, embed_size=512, hidden_size=768, dropout=0.3, layer_norm=True)


@pytest.fixture(autouse=True)
def no_stamps(monkeypatch, tmp_path):
    monkeypatch.setattr(selfcheck, "cache_folder", lambda: tmp_path)


def miswrite(monkeypatch, right, wrong):
    module = Kernels.module
    monkeypatch.setattr(
        Kernels, "module", lambda self, text, *real: module(self, text.replace(right, wrong), *real)
    )


def complaint(device, **changes):
    with pytest.raises(UserError) as caught:
        checked(device, replace(CONFIG, **changes), Luong, auto=False)
    return str(caught.value)


@pytest.mark.parametrize("precision", ["fp32", "tf32", "bf16", "fp16"])
def test_a_sound_card_is_checked_once(open_gpu, precision, caplog):
    caplog.set_level(logging.INFO, "scratchnmt")
    for _ in range(2):
        gpu = open_gpu(precision)
        assert checked(gpu, CONFIG, Luong, auto=False) is gpu and gpu.precision == precision
    assert caplog.text.count("checking the GPU") == 1


def test_the_stamp_is_for_one_driver_precision_model_and_code(emulated, monkeypatch, tmp_path):
    def stamp(precision="fp32", arch="luong"):
        trial = selfcheck.Trial(ARCHITECTURES[arch], ModelConfig(9, 9, arch), selfcheck.Options())
        return selfcheck.stamp_path(emulated(precision), trial)

    stamps = [stamp(), stamp("fp16"), stamp(arch="plain")]
    assert stamp() == stamps[0]
    monkeypatch.setattr(emulated().cupy.cuda.runtime, "driverGetVersion", lambda: 13000)
    stamps.append(stamp())
    monkeypatch.setattr(selfcheck, "PACKAGE", tmp_path)
    (tmp_path / "layers").mkdir()
    for text in "x = 1", "x = 2":
        (tmp_path / "layers/lstm.py").write_text(text)
        stamps.append(stamp())
    assert len(set(stamps)) == 6


def test_a_cache_that_cannot_be_written_stops_nothing(emulated, tmp_path):
    (tmp_path / "checked").write_text("a file where the folder should be")
    assert checked(gpu := emulated(), CONFIG, Luong, auto=False) is gpu


def test_a_wrong_kernel_stops_the_first_run(open_gpu, monkeypatch):
    """It is wrong by 2%, which the rounding of fp16 alone would hide."""
    miswrite(monkeypatch, "+= rows(m, j);", "+= rows(m, j) * real(0.98);")
    open_gpu("fp16")
    for folder in "first", "second":
        message = train(folder, "gpu", status=1, precision="fp16").stderr.splitlines()[-1]
        assert "The GPU failed a check against the CPU: in step 1, in fp32, the gradient" in message
        assert "compute capability" in message and "CuPy" in message and "--device cpu" in message
    messages = train("model", "auto", precision="fp16").stderr
    assert "Using the CPU. The GPU failed" in messages and "on cpu" in messages


def test_a_wrong_update_is_caught(emulated, monkeypatch):
    miswrite(monkeypatch, "= sqrt(v", "= 2 * sqrt(v")
    assert "in step 1, in fp32, the update of" in complaint(emulated(), layer_norm=False)


def test_a_replay_with_old_inputs_is_caught(emulated, monkeypatch):
    send, sent = Uploads.send, []

    def twice(self, arrays, inputs):
        sent.append(inputs)
        return sent.count(inputs) > 2 or send(self, arrays, inputs)

    monkeypatch.setattr(Uploads, "send", twice)
    assert "in step 3" in complaint(emulated())


def test_an_error_on_the_card_is_reported_like_a_wrong_number(emulated, monkeypatch):
    def refuse(*args):
        raise RuntimeError("CUBLAS_STATUS_NOT_SUPPORTED")

    monkeypatch.setattr(Products, "job", refuse)
    assert "ended in RuntimeError (CUBLAS_STATUS_NOT_SUPPORTED)" in complaint(emulated())


def test_a_t4_in_fp32_hears_of_fp16(install_emulator, monkeypatch):
    install_emulator(capability=(7, 5))
    monkeypatch.setattr(selfcheck, "fault_of_card", lambda card, trial: None)
    assert "--precision fp16" in train("slow", "gpu", max_steps=1).stderr
    assert "--precision fp16" not in train("fast", "gpu", max_steps=1, precision="fp16").stderr


def test_a_model_that_draws_its_own_random_numbers_gives_way_to_numpy(caplog):
    """A traced program would use the same draw at every step."""

    class Noisy(Luong):
        def encode(self, x, lengths, key):
            return super().encode(x + draws.normal(size=x.shape[2]).astype(x.dtype), lengths, key)

    draws, device = np.random.default_rng(0), get_device("cpu")
    if device is CPU:
        pytest.skip("There is no C++ compiler.")
    assert checked(device, CONFIG, Noisy, auto=True) is CPU
    assert "Using NumPy" in caplog.text and "Noisy computes one thing on NumPy" in caplog.text
    assert checked(device, CONFIG, Luong, auto=True) is device


def test_sizes_shrink_only_as_far_as_the_model_allows():
    class Headed(Luong):
        @classmethod
        def check(cls, config):
            if config.hidden_size % 16:
                raise UserError("Sixteen heads do not fit.")

    found = [selfcheck.shrunk(CONFIG, kind) for kind in (Luong, Headed)]
    assert [(each.embed_size, each.hidden_size) for each in found] == [(16, 24), (32, 48)]


@pytest.fixture
def failing_recordings(monkeypatch):
    """Each recording is spoilt at its end, where the host waits for the card."""
    capture = Replayed.capture

    def waiting(self):
        run, self.run = self.run, lambda: (run(), self.streams.recording.synchronize())
        try:
            return capture(self)
        finally:
            self.run = run

    monkeypatch.setattr(Replayed, "capture", waiting)


def test_a_run_trains_without_graphs_if_recording_fails(gpu, failing_recordings):
    messages = train("on-gpu", "gpu").stderr
    assert messages.count("Going on without CUDA graphs") == 1 and "graphs off" in messages
    train("on-cpu", "cpu")
    np.testing.assert_allclose(figures("on-gpu"), figures("on-cpu"), rtol=2e-3, equal_nan=False)


def test_a_search_goes_on_if_recording_fails(gpu, failing_recordings):
    def search(device):
        with device.active():
            found = BeamSearch([tiny_model("plain")], 3).run(SOURCES, [5] * len(SOURCES))
            return [best.ids for (best,) in found]

    assert search(gpu) == search(CPU) and not gpu.graphs
