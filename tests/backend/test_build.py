"""Compiling the CPU's kernels, caching them, and doing without them."""

import logging
import shutil

import pytest

from scratchnmt.backend import CPU, get_device
from scratchnmt.backend.cpu import build
from scratchnmt.errors import UserError

needs_a_compiler = pytest.mark.skipif(not build.find_compiler(), reason="There is no C++ compiler.")


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """With a source that compiles at once, in place of the kernels."""
    text = 'extern "C" __attribute__((visibility("default"))) int answer() { return 42; }'
    monkeypatch.setenv("SCRATCHNMT_CACHE", str(tmp_path))
    monkeypatch.setattr(build, "source", lambda: text)
    return tmp_path / "kernels"


def test_without_a_compiler_auto_is_numpy_and_says_so_in_one_line(empty_cache, monkeypatch, caplog):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with caplog.at_level(logging.INFO, "scratchnmt"):
        assert get_device("cpu") is CPU
    (line,) = caplog.messages
    assert "No C++ compiler" in line and "fast" in line and "\n" not in line
    with pytest.raises(UserError, match="--kernels numpy"):
        get_device("cpu", kernels="compiled")


def test_numpy_and_those_who_may_not_wait_call_no_compiler(empty_cache, monkeypatch):
    monkeypatch.setattr(build, "compiled", None)
    assert get_device("cpu", kernels="numpy") is get_device("cpu", may_compile=False) is CPU


@needs_a_compiler
def test_a_compiler_that_fails_leaves_numpy_and_no_file(empty_cache, monkeypatch):
    monkeypatch.setattr(build, "source", lambda: "not C++")
    assert get_device("cpu") is CPU and not list(empty_cache.iterdir())
    with pytest.raises(UserError, match=r"could not compile the kernels \(.*error"):
        get_device("cpu", kernels="compiled")


@needs_a_compiler
def test_a_library_is_cached_and_a_truncated_one_is_not_loaded(empty_cache, tmp_path, monkeypatch):
    assert build.load_library(may_compile=True).answer() == 42
    assert build.load_library(may_compile=False).answer() == 42
    shutil.copytree(empty_cache, tmp_path / "copy" / "kernels")
    monkeypatch.setenv("SCRATCHNMT_CACHE", str(tmp_path / "copy"))
    path = build.library_path()
    path.write_bytes(path.read_bytes()[:5000])
    assert build.load_library(may_compile=False) is None
    assert build.load_library(may_compile=True).answer() == 42


@needs_a_compiler
def test_a_cached_library_is_not_used_where_no_more_kernels_can_be_made(empty_cache, monkeypatch):
    assert build.load_library(may_compile=True)
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert get_device("cpu") is get_device("cpu", may_compile=False) is CPU


@needs_a_compiler
def test_a_cache_that_cannot_be_made_costs_only_time(empty_cache):
    empty_cache.write_text("a file in the folder's place")
    assert build.load_library(may_compile=True).answer() == 42


def test_another_processor_gets_another_file(empty_cache, monkeypatch):
    ours = build.library_path()
    monkeypatch.setattr(build, "instructions", lambda: ("other", ("-mother",)))
    assert build.library_path() != ours
