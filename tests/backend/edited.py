"""Run by test_edits.py, in a copy of the package: makes each edit, and prints the results."""

import importlib.util
import json
import sys
from pathlib import Path

import numpy as np

from scratchnmt.backend import CPU, get_device
from scratchnmt.backend.trees import each_array, leaves


def both_passes(layer, *inputs):
    y, cache = layer.forward(*inputs)
    return y, layer.backward(each_array(lambda x: x * x + 1, y), cache)


def results(name, device):
    """A check's outputs and gradients or, for `adam`, the weights after two updates."""
    checks = importlib.import_module("scratchnmt.checking.checks")
    layers = importlib.import_module("scratchnmt.layers")
    check = checks.CHECKS[name.replace("adam", "linear").replace("cache", "transformer")][-1]
    with device.active():
        layer = check.kind(*check.arguments)
        weights = layers.Weights(layer)
        weights.initialise(0, 1.0)
        single = each_array(lambda x: np.float32(x) if x.dtype.kind == "f" else x, check.inputs)
        inputs = each_array(device.from_host, single)
        if name == "cache":
            beam = importlib.import_module("scratchnmt.decoding.beam")
            found = beam.BeamSearch([layer.model], 2, 9.0, 2).run([[4, 5, 6]], [5])
            return np.array([hypothesis.score * 1e6 for hypothesis in found[0]])
        found = device.run(both_passes, layer, *inputs)
        if name == "adam":
            adam = importlib.import_module("scratchnmt.training.optimizers").Adam(weights, 1.0)
            update = device.graph(adam.update)
            for step in 1, 2:
                update(adam.settings(step, 0.1))
        arrays = leaves([found, weights.values, weights.grads])
        return np.concatenate([device.to_host(array).ravel() for array in arrays])


def rewrite(path, text):
    """Change a file, and have the layers imported afresh."""
    path.write_text(text, "utf-8")
    Path(importlib.util.cache_from_source(path)).unlink(missing_ok=True)
    parts = "layers", "models", "checking", "training", "decoding"
    for name in [n for n in sys.modules if n.startswith(tuple(f"scratchnmt.{p}" for p in parts))]:
        del sys.modules[name]
        vars(sys.modules["scratchnmt"]).pop(name.split(".")[1], None)


def distance(x, y):
    return float(np.linalg.norm(x - y) / np.linalg.norm(y))


if __name__ == "__main__":
    if sys.argv[1] == "emulator":
        sys.modules.update(importlib.import_module("tests.backend.emulator").modules())
    on_cpu = sys.argv[1] == "cpu"
    device = get_device("cpu", kernels="compiled") if on_cpu else get_device("gpu", "fp32")
    for name, file, old, new in json.loads(sys.stdin.read()):
        before, path = results(name, CPU), Path("scratchnmt", file)
        text = path.read_text("utf-8")
        assert old in text, (file, old)
        rewrite(path, text.replace(old, new))
        after, traced = results(name, CPU), results(name, device)
        print(json.dumps([file, distance(after, before), distance(traced, after), device.untraced]))
        rewrite(path, text)
