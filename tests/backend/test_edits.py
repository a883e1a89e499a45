"""The code that a student reads is the code that runs: an edit changes the kernels' results too."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

EDITS = [  # the check to run, the file, and a line before and after
    ("lstm", "layers/lstm.py", "c = f * c_prev + i * g", "c = (f * c_prev + i * g) / 2"),
    (
        "attention",
        "layers/attention.py",
        "gemm(alpha, memory.values)",
        "gemm(alpha**2, memory.values)",
    ),
    ("layer_norm", "layers/layer_norm.py", "x_hat = centred * r", "x_hat = centred * r / 2"),
    ("adam", "training/optimizers.py", "np.sqrt(v_hat) +", "np.sqrt(v_hat) + v_hat +"),
    ("linear", "layers/linear.py", "gemm(dy, self.weight.value)", "-gemm(dy, self.weight.value)"),
    ("embedding", "layers/embedding.py", "ids, dy * self.scale", "ids, np.tanh(dy)"),
    ("conv1d", "layers/conv1d.py", "= x * inside", "= x"),
    ("lstm", "layers/recurrent.py", "0.5 * np.tanh(0.5 * x) + 0.5", "np.tanh(x)"),
    ("gru", "layers/gru.py", "np.tanh(p_n + r * q_n)", "np.tanh(p_n + r * q_n) / 2"),
    ("bidirectional", "layers/bidirectional.py", "lengths - 1 - t, t)", "t, t)"),
    ("additive_attention", "layers/additive_attention.py", "return g @", "return g**3 @"),
    ("dropout", "layers/dropout.py", "dy if mask is None", "2 * dy if mask is None"),
    ("cross_entropy", "layers/cross_entropy.py", "(p - q)", "(p * p - q)"),
    ("consistency", "layers/consistency.py", "(gap_p - gap_q)", "(gap_p + gap_q)"),
    ("maxout", "layers/maxout.py", "np.maximum(", "np.minimum("),
    ("positions", "layers/positions.py", "10000.0", "3.0"),
    ("scaled_attention", "layers/scaled_attention.py", "gemm(alpha, v)", "gemm(alpha, v) / 2"),
    ("self_attention", "layers/self_attention.py", "forward(q, k, v,", "forward(k, q, v,"),
    ("self_attention", "layers/heads.py", "x.transpose(2, 0, 1, 3)", "x.transpose(2, 0, 3, 1)"),
    ("cross_attention", "layers/cross_attention.py", "k, v = self", "v, k = self"),
    ("feedforward", "layers/feedforward.py", "np.maximum(z, 0)", "np.maximum(z, 0) ** 2"),
    ("rms_norm", "layers/rms_norm.py", "x_hat = x * r", "x_hat = x * r / 2"),
    ("relative_attention", "layers/relative_attention.py", "scores + self", "scores - self"),
    ("gates", "layers/gates.py", "h = z * gate * u", "h = gate * u"),
    ("low_rank", "layers/low_rank.py", "self.frozen.T) + gemm", "self.frozen.T) - gemm"),
    ("rotary", "layers/rotary.py", "a * sin + b * cos", "a * sin - b * cos"),
    ("cache", "layers/cache.py", "values[own], t + 1", "values[own] * 9, t + 1"),
]


def test_every_file_of_equations_has_an_edit():
    files = {f"layers/{path.name}" for path in (ROOT / "scratchnmt/layers").glob("*.py")}
    others = {f"layers/{name}.py" for name in ("__init__", "base", "hooks", "weights")}
    assert files - others <= {file for _, file, _, _ in EDITS}


def test_an_edit_changes_the_kernels_as_it_changes_numpy(fusing, request, tmp_path):
    where = {"compiled": "cpu"}.get(name := request.node.callspec.params["fusing"], name)
    edits = EDITS if where == "cpu" else EDITS[:4]
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "scratchnmt", tmp_path / "scratchnmt", ignore=ignored)
    paths = os.pathsep.join([str(tmp_path), str(ROOT), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("edited.py"), where],
        input=json.dumps(edits),
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(rows) == len(edits)
    for file, change, error, untraced in rows:
        assert change > 1e-3 and error == pytest.approx(0, abs=change / 100), file
        assert not untraced
