"""Real MPI jobs on this machine. Their processes talk through shared memory and loopback."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import scratchnmt
from scratchnmt.backend.cores import THREAD_SETTINGS
from scratchnmt.training.parallel.launch import launched_size
from tests import runs
from tests.training.test_accumulate import curve

MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent)
needs_mpi = pytest.mark.skipif(
    not (MPIEXEC and find_spec("mpi4py")), reason="Needs: pip install mpi4py mpich"
)

ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in THREAD_SETTINGS} | {
    "PYTHONPATH": str(Path(scratchnmt.__file__).parents[1]),
    "UCX_TLS": "self,sm",
    "UCX_NET_DEVICES": "lo",
    "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",  # there may be more ranks than cores
    "MPIEXEC_TIMEOUT": "120",  # a job that hangs is ended, and its test fails
}
# 33 sentences do not halve, and each epoch's last batch has 2, which leaves a third rank none.
RUN = {"batch_size": 33, "max_steps": 30, "valid_every": 20, "log_every": 1, "word_dropout": 0.1}

COMMAND = "from scratchnmt.commands import main; main()"
MISHAP = """
import os, signal
from scratchnmt import UserError
from scratchnmt.training.loop import Trainer

def train_step(self, real=Trainer.train_step):
    if self.group.rank == {rank} and self.progress.step == 12:
        {action}
    real(self)

Trainer.train_step = train_step
"""


def python(code, *arguments, launcher=(), **variables):
    return subprocess.run(
        [*launcher, sys.executable, "-c", code, *arguments],
        env=ENVIRONMENT | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )


def launch(size, code, *arguments, **variables):
    job = python(code, *arguments, launcher=[MPIEXEC, "-n", str(size)], **variables)
    assert "timed out" not in job.stdout + job.stderr
    return job


def train(size, folder, *more, setup="", **changes):
    flags = runs.as_flags(runs.settings(**RUN | changes))
    return launch(size, setup + COMMAND, "train", "--out", folder, *flags, *more)


def answers(size, code, **variables):
    """What `code` leaves in `answer`, for each rank."""
    code = f"from scratchnmt.training.parallel import join_group\ngroup = join_group()\n{code}\n"
    code += "every = group.world.gather(answer)\n"
    code += "import json; group.lead(lambda: print(json.dumps(every)))"
    job = launch(size, code, **variables)
    assert job.returncode == 0, job.stderr
    return json.loads(job.stdout)


def assert_follows(folder, expected):
    assert expected.shape == (30, 2)
    losses, norms = curve(folder).T
    np.testing.assert_allclose(losses, expected[:, 0], rtol=0, atol=1e-4)
    np.testing.assert_allclose(norms, expected[:, 1], rtol=1e-3)


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return curve(runs.train(tmp_path_factory.mktemp("alone"), **RUN))


@needs_mpi
@pytest.mark.parametrize("size", [2, 3])
def test_ranks_follow_one_process_and_one_of_them_prints(tmp_path, alone, size):
    job = train(size, tmp_path)
    assert job.returncode == 0, job.stderr
    assert_follows(tmp_path, alone)
    assert job.stderr.count(f"in {size} processes") == job.stderr.count("Trained 30 steps") == 1
    assert job.stderr.count("Next:") == 1


@needs_mpi
def test_empty_shares_parts_and_going_back_on_a_plateau(tmp_path):
    changes = {"batch_size": 2, "schedule": "plateau", "valid_every": 3, "lr": 0.05}
    expected = curve(runs.train(tmp_path / "alone", **RUN | changes))
    job = train(3, tmp_path / "group", accumulate=2, **changes)
    assert job.stderr.count("No better"), job.stderr
    assert_follows(tmp_path / "group", expected)


@needs_mpi
@pytest.mark.parametrize(("victim", "size"), [(0, 1), (1, 3)])
def test_killing_a_rank_ends_the_job_and_it_resumes_on_another_size(tmp_path, alone, victim, size):
    kill = MISHAP.format(rank=victim, action="os.kill(os.getpid(), signal.SIGKILL)")
    assert train(2, tmp_path, setup=kill, save_every=0).returncode != 0
    assert len(curve(tmp_path)) == 12
    job = train(size, tmp_path, "--resume")
    assert "Resuming at step 12" in job.stderr
    assert_follows(tmp_path, alone)


@needs_mpi
def test_a_signal_to_one_rank_saves_and_stops_all(tmp_path):
    stop = MISHAP.format(rank=1, action="signal.raise_signal(signal.SIGTERM)")
    job = train(2, tmp_path, setup=stop)
    assert job.returncode == 143
    assert job.stderr.count("Saved at step 13") == 1


@needs_mpi
@pytest.mark.parametrize("kind", ["UserError", "ValueError"])
def test_an_error_in_one_rank_ends_all_with_its_message(tmp_path, kind):
    fail = MISHAP.format(rank=1, action=f"raise {kind}('Out of ' + 'luck.')")
    job = train(2, tmp_path, setup=fail)
    assert job.returncode != 0
    assert job.stderr.count("Error in process 1 of 2") == job.stderr.count("Out of luck.") == 1
    assert ("Traceback" in job.stderr) == (kind == "ValueError")


@needs_mpi
@pytest.mark.parametrize("mistake", ["--lr=-1", "--data=nowhere"], ids=["in all", "in the leader"])
def test_a_mistake_is_reported_once(tmp_path, mistake):
    job = train(3, tmp_path / "model", mistake)
    assert job.returncode == 1
    assert job.stderr.startswith("Error: ")
    assert job.stderr.count("Error") == 1
    assert not (tmp_path / "model").exists()


@needs_mpi
@pytest.mark.skipif(sys.platform != "linux", reason="Reads which cores a process may use.")
def test_blas_threads_are_divided_unless_the_user_set_them():
    code = """
from scratchnmt.backend.cores import blas
threads = lambda: blas().info()[0]["num_threads"]
with group.working():
    answer = [threads(), group.lead(threads), threads()]
"""
    cores = len(os.sched_getaffinity(0))
    half, leading = max(1, cores // 2), cores
    assert answers(2, code) == [[half, leading, half]] * 2
    assert answers(2, code, OPENBLAS_NUM_THREADS=str(cores)) == [[cores] * 3] * 2


PRETEND_GPU = """
import sys
from types import SimpleNamespace as Fake
import numpy as np
from scratchnmt import UserError

calls = []

class Communicator:
    def __init__(self, *arguments):
        calls.append(arguments)

    def allReduce(self, *arguments):
        calls.append(arguments)

nccl = Fake(NcclCommunicator=Communicator, NCCL_FLOAT32="float32", NCCL_SUM="sum", available=True)
nccl.get_unique_id = lambda: f"made by {group.rank}"
cuda = sys.modules["cupy.cuda"] = Fake(nccl=nccl, get_current_stream=lambda: Fake(ptr="stream"))
sys.modules["cupy"] = Fake(cuda=cuda)
gpu, cpu = Fake(name="gpu", precision="bf16"), Fake(name="cpu", precision="fp32")
"""


@needs_mpi
def test_gpus_meet_at_the_leaders_id_and_sum_in_place_in_the_current_stream():
    code = """
group.connect(gpu)
group.sum_gradients(Fake(data=Fake(ptr=4096), size=70), gpu)
answer = [group.local_rank, *calls]
"""
    assert answers(2, PRETEND_GPU + code) == [
        [rank, [2, "made by 0", rank], [4096, 4096, 70, "float32", "sum", "stream"]]
        for rank in (0, 1)
    ]


@needs_mpi
def test_too_few_gpus_and_a_lack_of_nccl_are_explained():
    code = """
nccl.available, answer = False, []
for device in cpu if group.rank else gpu, gpu:
    try:
        group.connect(device)
    except UserError as error:
        answer.append(str(error))
"""
    for mixed, lacking in answers(2, PRETEND_GPU + code):
        assert "process 1 on cpu" in mixed
        assert "pip install nvidia-nccl" in lacking


@needs_mpi
def test_a_launcher_of_another_library_is_noticed(tmp_path):
    job = python(COMMAND, "train", "--out", tmp_path, OMPI_COMM_WORLD_SIZE="2")
    assert job.returncode == 1
    assert "started 2 processes, but MPI sees 1" in job.stderr


def test_a_launcher_without_mpi4py_says_what_to_install(tmp_path):
    hide = "import sys; sys.modules['mpi4py'] = None; "
    job = python(hide + COMMAND, "train", "--out", tmp_path, PMI_SIZE="2")
    assert job.returncode == 1
    assert ".[mpi]" in job.stderr
    assert "Traceback" not in job.stderr


@pytest.mark.parametrize(
    ("variables", "size"),
    [
        ({}, 1),
        ({"OMPI_COMM_WORLD_SIZE": "3", "PMIX_RANK": "0", "SLURM_STEP_NUM_TASKS": "1"}, 3),
        ({"PMI_SIZE": "4"}, 4),
        ({"PMIX_RANK": "0", "SLURM_STEP_NUM_TASKS": "8"}, 8),
        ({"SLURM_STEP_NUM_TASKS": "8"}, 1),  # separate runs, side by side
    ],
)
def test_launchers_are_recognised(monkeypatch, variables, size):
    monkeypatch.setattr(os, "environ", variables)
    assert launched_size() == size
