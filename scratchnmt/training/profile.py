"""`train --profile`: where the time of a training step goes, layer by layer."""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from scratchnmt.backend import Array, Device
from scratchnmt.backend.fixed import setting
from scratchnmt.backend.fusion.trace import tracing
from scratchnmt.backend.ops import product_hook
from scratchnmt.layers.hooks import around_calls
from scratchnmt.training.loop import Trainer

WARM_UP, STEPS = 3, 20
OTHER = "batching and the rest"


Scope = tuple[str, str, bool]
"""A layer, a pass, and whether the work is a matrix product."""


class Stopwatch:
    """Charges each moment to the innermost timed call. Tracing a function is not charged."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.seconds: Counter[Scope] = Counter()
        self.running = [(OTHER, "forward", False)]
        self.since = time.perf_counter()

    def lap(self) -> None:
        self.device.synchronize()
        now = time.perf_counter()
        self.seconds.update({self.running[-1]: now - self.since})
        self.since = now

    def timed(self, scope: Scope, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self.lap()
        self.running.append(scope)
        if trace := tracing.get():
            trace.scope = scope
        try:
            return function(*args, **kwargs)
        finally:
            self.lap()
            self.running.pop()
            if trace:
                trace.scope = self.running[-1]

    def around_layer(self, path: str, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        layer = path.removeprefix("model.").rstrip(".") or "model"
        direction = "backward" if "backward" in method.__name__ else "forward"
        return self.timed((layer, direction, False), method, *args, **kwargs)

    def around_product(self, *call: Any) -> Any:
        return self.timed((*self.running[-1][:2], True), *call)

    def run(self, layer: str, function: Callable[..., None], *host_arrays: Array) -> None:
        """Call a function of device arrays or, if it has a program, make each launch of that."""
        arrays, outer = list(map(self.device.from_host, host_arrays)), (layer, "forward", False)
        self.lap()
        before = self.seconds.copy()
        launches = self.device.launches(function, *arrays)
        self.seconds, self.since = before, time.perf_counter()
        if launches is None:
            self.timed(outer, function, *arrays)
        for scope, is_product, launch in launches or ():
            self.timed((*(scope or outer)[:2], is_product), launch)


def profile_steps(trainer: Trainer) -> str:
    """Time some steps one operation at a time, and return a table."""
    device, step, watch = trainer.weights.device, trainer.step, Stopwatch(trainer.weights.device)
    step.run_gradient = partial(watch.run, OTHER, step.forward_and_backward)
    step.run_update = partial(watch.run, "update", step.clip_and_update)
    with around_calls(step.loss, watch.around_layer), setting(product_hook, watch.around_product):
        for _ in range(WARM_UP):
            trainer.train_step()
        watch.lap()
        watch.seconds.clear()
        before = trainer.progress.tokens
        for _ in range(STEPS):
            trainer.train_step()
        watch.lap()
    untraced = (
        f"\n{name} cannot be traced, and runs as array code, which is slower: {reason}."
        for name, reason in device.untraced.items()
    )
    return table(watch.seconds, trainer.progress.tokens - before) + "".join(untraced)


def table(seconds: Counter[Scope], tokens: int) -> str:
    total = sum(seconds.values())

    def row(title: str, layers: set[str]) -> tuple[float, str]:
        mine = [(key, 1000 * value / STEPS) for key, value in seconds.items() if key[0] in layers]
        forward = sum(ms for (_, direction, _), ms in mine if direction == "forward")
        both, products = sum(ms for _, ms in mine), sum(ms for key, ms in mine if key[2])
        share = both * STEPS / 1000 / total
        figures = "".join(f"{ms:10.2f}" for ms in (forward, both - forward, products))
        return share, f"{title:<32}{figures}{share:8.1%}"

    layers = {layer for layer, _, _ in seconds}
    rows = sorted((row(layer, {layer}) for layer in layers), reverse=True)
    return "\n".join(
        [
            f"{'milliseconds a step':<32}   forward  backward  products   share",
            *(line for share, line in rows if share >= 0.0005),
            row("total", layers)[1],
            f"{tokens / total:,.0f} target tokens a second over {STEPS} steps, timed one "
            "operation at a time. Training runs whole steps, and is faster.",
            "A kernel that serves several layers counts for the one with the most work in it.",
            "Products are the part of both passes that is spent multiplying matrices.",
        ]
    )
