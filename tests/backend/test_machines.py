"""Compilers and limits of other machines, which these tests imitate."""

import sys
from types import SimpleNamespace

import pytest

from scratchnmt.backend import cores
from scratchnmt.backend.cpu import compilers
from scratchnmt.backend.quota import cpu_quota

AVX_512 = "-march=skylake-avx512", "-mprefer-vector-width=512"


@pytest.fixture
def machine(monkeypatch):
    """Its `programs` are found by name, and its `outputs` are what they print."""
    fake = SimpleNamespace(platform="linux", programs={}, outputs={})
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setattr(compilers, "sys", fake)
    monkeypatch.setattr(compilers, "shutil", SimpleNamespace(which=fake.programs.get))
    monkeypatch.setattr(compilers, "_output", lambda command: fake.outputs[command[0]])
    return fake


def test_cxx_may_be_several_words_or_a_path_with_spaces(machine, monkeypatch):
    machine.programs |= {"my tools/g++": "my tools/g++", "python": "/bin/python"}
    for named, found in [
        ("my tools/g++", ("my tools/g++",)),
        ('"my tools/g++" -m64', ("my tools/g++", "-m64")),
        ("python -m ziglang c++", ("/bin/python", "-m", "ziglang", "c++")),
        ('"unclosed', None),
    ]:
        monkeypatch.setenv("CXX", named)
        assert compilers.find_compiler() == found


@pytest.mark.skipif(sys.platform == "win32", reason="The paths are a Mac's.")
def test_a_mac_without_xcodes_tools_has_no_compiler_to_run(machine, tmp_path):
    machine.platform, machine.programs["clang++"] = "darwin", "/usr/bin/apples-clang++"
    machine.outputs["/usr/bin/xcode-select"] = ""
    assert compilers.find_compiler() is None
    machine.outputs["/usr/bin/xcode-select"] = f"{tmp_path}\n"
    assert compilers.find_compiler() == ("/usr/bin/apples-clang++",)


def test_on_windows_only_gcc_gets_the_flag_of_its_assembler(machine):
    machine.platform, machine.outputs = "win32", {"g++": "g++ 14.2", "c++": "clang version 22"}
    gcc, clang, zig = (
        compilers.flags_for(command, AVX_512) for command in [("g++",), ("c++",), ("zig", "c++")]
    )
    assert ["-Wa," in " ".join(flags) for flags in (gcc, clang, zig)] == [True, False, False]
    assert AVX_512[0] in clang and AVX_512[0] not in zig and "-mcpu=skylake_avx512" in zig


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/a/b", {"a/b/cpu.max": "max 100000\n", "a/cpu.max": "50000 100000\n"}, 1),
        ("0::/", {"cpu.max": "max 100000\n"}, None),
        ("2:cpu,cpuacct:/x", {"cpu/cpu.cfs_quota_us": "300", "cpu/cpu.cfs_period_us": "100"}, 3),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, None),
    ],
)
def test_a_containers_quota_is_found(tmp_path, groups, files, quota):
    assert cpu_quota(tmp_path) is None
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cpu_quota(tmp_path) == quota


@pytest.mark.skipif(not cores.blas().info(), reason="This BLAS does not tell its threads.")
@pytest.mark.parametrize(("asked", "threads"), [("", 3), ("6", 6)])
def test_the_quota_limits_the_threads_unless_the_user_has(monkeypatch, asked, threads):
    monkeypatch.setattr(cores, "cpu_quota", lambda: 3)
    for name in cores.THREAD_SETTINGS:
        monkeypatch.setenv(name, asked)
    with cores.blas().limit(limits=6):
        cores.blas.__wrapped__()
        assert cores.blas_threads(default=1) == threads
