"""`--device` and `--precision`, on machines that lack one thing or another."""

import sys

import pytest

from scratchnmt.backend import get_device
from scratchnmt.errors import UserError


def failing(message):
    def fail(*args):
        raise RuntimeError(message)

    return fail


def refusal(*args, **kwargs):
    with pytest.raises(UserError) as caught:
        get_device(*args, **kwargs)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_unknown_names_and_precisions_that_the_cpu_lacks():
    assert "auto, cpu, gpu" in refusal("cuda")
    assert "fp32, tf32, bf16, fp16" in refusal("cpu", "fp8")
    assert "needs a GPU" in refusal("cpu", "bf16")
    assert "needs a GPU" in refusal("auto", "tf32")
    assert get_device("cpu", "fp32").name == "cpu"


def test_without_cupy(caplog):
    assert "CuPy" in refusal("gpu") and "pip install '.[gpu]'" in refusal("gpu")
    assert get_device("auto").name == "cpu" and not caplog.text


def test_without_a_driver(install_emulator, caplog):
    install_emulator().cuda.runtime.getDeviceCount = failing("cudaErrorInsufficientDriver: old")
    assert "cudaErrorInsufficientDriver" in refusal("gpu") and "NVIDIA's driver" in refusal("gpu")
    assert get_device("auto").name == "cpu" and not caplog.text


def test_without_nvmath(install_emulator, monkeypatch):
    install_emulator()
    monkeypatch.setitem(sys.modules, "nvmath.bindings.cublas", None)
    assert "nvmath-python" in refusal("gpu") and "pip install" in refusal("gpu")


def test_a_card_that_cannot_be_started_is_not_passed_over_in_silence(install_emulator, caplog):
    install_emulator().zeros = failing("\n=====\nlibnvrtc.so.12 was not found\nand much more")
    assert "(libnvrtc.so.12 was not found)" in refusal("gpu") and "pip install" in refusal("gpu")
    assert get_device("auto").name == "cpu"
    assert "Using the CPU" in caplog.text and "libnvrtc" in caplog.text


def test_a_full_card(install_emulator):
    install_emulator().empty = failing("cudaErrorMemoryAllocation: out of memory")
    assert "no free memory" in refusal("gpu")


def test_a_card_that_is_too_old_or_not_there(install_emulator):
    install_emulator(capability=(7, 0), cards=2)
    assert "7.0, and 7.5 or more" in refusal("gpu", index=1)
    assert "no GPU number 2: CUDA sees 2" in refusal("gpu", index=2)


@pytest.mark.parametrize("name", ["auto", "gpu"])
@pytest.mark.parametrize("precision", ["tf32", "bf16"])
def test_a_t4_computes_in_fp32_or_fp16(install_emulator, name, precision):
    install_emulator(capability=(7, 5))
    assert get_device(name).describe() == "gpu (Emulator, fp32, graphs on)"
    assert get_device(name, "fp16").precision == "fp16"
    assert "this one has 7.5. Use --precision fp16 or fp32" in refusal(name, precision)


def test_a_newer_card_takes_bf16_unless_told_otherwise(install_emulator):
    install_emulator(capability=(8, 0))
    assert [get_device("auto", p).precision for p in (None, "tf32")] == ["bf16", "tf32"]
    assert get_device("cpu").name == "cpu"
