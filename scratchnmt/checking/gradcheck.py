"""Checking a backward pass against central differences.

A layer's outputs y become one number, L = sum(dy * y), with a random dy. The gradient of L is what
`backward(dy, cache)` should compute, and (L(x + step) - L(x - step)) / (2 step) measures it, one
element at a time, from `forward` alone.
"""

import copy
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from scratchnmt.backend import CPU, Array
from scratchnmt.checking.verdict import GradientError, Report, Verdict
from scratchnmt.layers import Layer

STEP = 1e-5
"""In float64 this balances the formula's error, about step^2, against rounding, 1e-16 / step."""

TOLERANCE = 1e-6
SAMPLES = 500


def check_gradients(
    layer: Layer,
    *inputs: Any,
    step: float = STEP,
    tolerance: float = TOLERANCE,
    samples: int = SAMPLES,
    seed: int = 0,
) -> Report:
    """Check the gradient of every parameter and input of `layer`, or raise `GradientError`.

    `layer.forward(*inputs)` must return `(y, cache)`, where y is an array or a tuple of arrays.
    `layer.backward(dy, cache)` must add into each parameter's `grad`, and return the gradient of
    each input that is an array of floats, in order. Other inputs have no gradient.

    The check runs in float64 on copies, so `layer` and `inputs` are left as they were. A parameter
    whose elements are all equal, as in a new layer, gets random values: zeros and ones hide
    mistakes. A gradient passes if its error is at most `tolerance` times its norm. Of a larger
    tensor, `samples` elements are tried.
    """
    probe = Probe(layer, inputs, step=step, tolerance=tolerance, samples=samples, seed=seed)
    report = probe.report()
    if report.failures:
        count = f"{len(report.failures)} of {len(report)}"
        complaints = [verdict.complaint() for verdict in report.failures]
        raise GradientError(
            "\n".join([f"Wrong gradients in {type(layer).__name__}: {count}.", *complaints])
        )
    return report


def is_real(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    """Nested tuples and lists like `tree`, with `function` applied to whatever they hold."""
    if not isinstance(tree, tuple | list):
        return function(tree)
    items = [mapped(function, item) for item in tree]
    return getattr(tree, "_make", type(tree))(items)


def leaves(tree: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Whatever nested tuples and lists hold, with names like `state.1`."""
    if isinstance(tree, tuple | list):
        for index, item in enumerate(tree):
            yield from leaves(item, f"{name}.{index}")
    else:
        yield name, tree


def reals(tree: Any) -> list[Array]:
    return [leaf for _, leaf in leaves(tree) if is_real(leaf)]


def fresh(value: Any) -> Any:
    """A copy of an array, since some layers overwrite what they are given. Floats get 64 bits."""
    if not isinstance(value, np.ndarray):
        return value
    return np.array(value, np.float64 if is_real(value) else value.dtype, order="C")


class Probe:
    """A float64 copy of a layer and its inputs, with one random upstream gradient."""

    def __init__(
        self,
        layer: Layer,
        inputs: Sequence[Any],
        step: float = STEP,
        tolerance: float = TOLERANCE,
        samples: int = SAMPLES,
        seed: int = 0,
    ) -> None:
        if not isinstance(layer, Layer):
            raise TypeError(f"Expected an instance of scratchnmt.layers.Layer, not {layer!r}.")
        if not (step > 0 and tolerance > 0 and samples > 0):
            raise ValueError("step, tolerance and samples must be above 0.")
        self.step, self.tolerance, self.samples = step, tolerance, samples
        # A stream of its own: with `default_rng(seed)`, dy could equal the caller's random input.
        self.rng = np.random.default_rng([seed, 1])
        self.layer: Any = copy.deepcopy(layer)
        self.parameters = self.layer.parameters()
        for parameter in self.parameters.values():
            value = parameter.value = np.array(parameter.value, np.float64, order="C")
            if value.min() == value.max():
                centre = 0.0 if value.any() else parameter.mean
                value += centre + self.rng.uniform(-0.9, 0.9, value.shape)
        self.inputs = mapped(fresh, list(inputs))
        self.real_inputs = self.name_inputs()
        self.tensors = {name: p.value for name, p in self.parameters.items()} | self.real_inputs
        if not self.tensors:
            raise GradientError("Nothing to check: no Parameter, and no input that holds floats.")
        self.dy, self.noise = self.draw_upstream()
        self.measured: dict[str, tuple[Array, Array]] = {}

    def name_inputs(self) -> dict[str, Array]:
        """The inputs that have a gradient, named after the arguments of `forward`."""
        arguments = inspect.signature(self.layer.forward).bind(*self.inputs).arguments
        return {
            f"{name} (input)" if name in self.parameters else name: leaf
            for argument, value in arguments.items()
            for name, leaf in leaves(value, argument)
            if is_real(leaf)
        }

    def forward(self) -> tuple[Any, Any]:
        with CPU.active():
            result = self.layer.forward(*mapped(fresh, self.inputs))
        if not (isinstance(result, tuple) and len(result) == 2):
            raise GradientError("forward must return a pair: `return y, cache`.")
        y = mapped(
            lambda x: np.array(x) if isinstance(x, np.ndarray | np.floating | float) else x,
            result[0],
        )
        return y, result[1]

    def draw_upstream(self) -> tuple[Any, float]:
        """A random dy, and the rounding error to expect in a finite difference of L."""
        y, again = self.forward()[0], self.forward()[0]
        if not reals(y) or any(output.dtype != np.float64 for output in reals(y)):
            raise GradientError(
                "forward must return float64 arrays when it is given float64: "
                "with fewer digits, a finite difference is mostly rounding error."
            )
        if not all(np.isfinite(output).all() for output in reals(y)):
            raise GradientError("forward returned inf or nan. Try other inputs.")
        if not all(map(np.array_equal, reals(y), reals(again))):
            raise GradientError(
                "forward gave two results for one input. Pass any randomness in as an argument, "
                "as Dropout does with its key."
            )
        dy = mapped(lambda x: self.rng.standard_normal(x.shape) if is_real(x) else None, y)
        size = sum(np.square(d * output).sum() for d, output in zip(reals(dy), reals(y))) ** 0.5
        return dy, float(10 * np.finfo(np.float64).eps * size / self.step)

    def backward(self, start: float) -> dict[str, Array]:
        """Every gradient according to the layer, when its parameters' begin at `start`."""
        for parameter in self.parameters.values():
            parameter.grad = np.full_like(parameter.value, start)
        cache = self.forward()[1]
        with CPU.active():
            returned = self.layer.backward(mapped(fresh, self.dy), cache)
        dinputs = [np.array(leaf) for _, leaf in leaves(returned) if leaf is not None]
        if len(dinputs) < len(self.real_inputs):
            raise GradientError(
                f"backward must return the gradient of {' and of '.join(self.real_inputs)}, "
                f"but it returned {len(dinputs) or 'nothing'}."
            )
        gradients = {name: np.array(p.grad) for name, p in self.parameters.items()}
        gradients.update(zip(self.real_inputs, dinputs))
        for name, gradient in gradients.items():
            if gradient.shape != self.tensors[name].shape:
                raise GradientError(
                    f"{name} has shape {self.tensors[name].shape}, "
                    f"but backward gave it a gradient of shape {gradient.shape}."
                )
        return gradients

    def slope(self, tensor: Array, place: int) -> float:
        """The central difference of L at one element."""
        centre, sides = tensor.flat[place], []
        for shift in (self.step, -self.step):
            tensor.flat[place] = centre + shift
            sides.append(reals(self.forward()[0]))
        tensor.flat[place] = centre
        rise = sum(np.vdot(dy, high - low) for dy, high, low in zip(reals(self.dy), *sides))
        return float(rise) / (2 * self.step)

    def passes_quickly(self) -> bool:
        """One central difference, along a random direction in all the tensors at once."""
        gradients, on_top_of_ones = self.backward(0.0), self.backward(1.0)
        if not all(np.allclose(on_top_of_ones[n] - 1, gradients[n], 1e-9) for n in self.parameters):
            return False
        centres = {name: tensor.copy() for name, tensor in self.tensors.items()}
        direction = {name: self.rng.standard_normal(x.shape) for name, x in centres.items()}
        step, sides = self.step / 10, []
        for shift in (step, -step, 0):
            for name, tensor in self.tensors.items():
                tensor[...] = centres[name] + shift * direction[name]
            sides += [reals(self.forward()[0])] if shift else []
        rise = sum(np.vdot(dy, high - low) for dy, high, low in zip(reals(self.dy), *sides))
        slope = sum(np.vdot(direction[name], gradients[name]) for name in direction)
        norm = sum(np.vdot(gradient, gradient) for gradient in gradients.values()) ** 0.5
        return bool(abs(rise / (2 * step) - slope) <= self.tolerance * norm)

    def choose(self, gradient: Array) -> Array:
        """Which elements to try. Half are the largest, since an embedding's are mostly zero."""
        order = np.argsort(-np.abs(gradient), axis=None)
        self.rng.shuffle(order[self.samples // 2 :])
        return np.sort(order[: self.samples])

    def report(self) -> Report:
        """Run `backward` and judge it. The differences are measured once, on the first call."""
        gradients, on_top_of_ones = self.backward(0.0), self.backward(1.0)
        verdicts = []
        for name, gradient in gradients.items():
            if name not in self.measured:
                places = self.choose(gradient)
                slopes = [self.slope(self.tensors[name], place) for place in places]
                self.measured[name] = places, np.array(slopes)
            places, numeric = self.measured[name]
            adds = name in self.real_inputs or np.allclose(on_top_of_ones[name] - 1, gradient, 1e-9)
            values = places, gradient.ravel()[places], numeric
            limits = self.step, self.tolerance, self.noise
            verdicts.append(Verdict(name, gradient.shape, *values, adds, *limits))
        return Report(verdicts)
