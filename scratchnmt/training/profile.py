"""`train --profile`: where the time of a training step goes, layer by layer."""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from scratchnmt.backend import Array, Device, fixed_weights
from scratchnmt.backend.fixed import setting
from scratchnmt.backend.ops import product_hook
from scratchnmt.layers.hooks import around_calls
from scratchnmt.training.loop import Trainer

WARM_UP, STEPS = 3, 20
OTHER = "batching and the rest"


class Stopwatch:
    """Charges each moment to the innermost timed call, as (layer, pass, is a product)."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.seconds: Counter[tuple[str, str, bool]] = Counter()
        self.running = [(OTHER, "forward", False)]
        self.since = time.perf_counter()

    def lap(self) -> None:
        self.device.synchronize()
        now = time.perf_counter()
        self.seconds.update({self.running[-1]: now - self.since})
        self.since = now

    def timed(self, layer: str, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Call the function. With no `layer`, it is a product for whichever layer calls it."""
        direction = "backward" if "backward" in function.__name__ else "forward"
        self.lap()
        self.running.append((layer, direction, False) if layer else (*self.running[-1][:2], True))
        try:
            return function(*args, **kwargs)
        finally:
            self.lap()
            self.running.pop()

    def around_layer(self, path: str, *call: Any, **kwargs: Any) -> Any:
        return self.timed(path.removeprefix("model.").rstrip(".") or "model", *call, **kwargs)


def profile_steps(trainer: Trainer) -> str:
    """Time some steps one operation at a time, with no graph, and return a table."""
    device, step, watch = trainer.weights.device, trainer.step, Stopwatch(trainer.weights.device)

    def gradient(*arrays: Array) -> None:
        with fixed_weights():
            step.forward_and_backward(*map(device.from_host, arrays))

    def update(settings: Array) -> None:
        watch.timed("update", step.clip_and_update, device.from_host(settings))

    step.run_gradient, step.run_update = gradient, update
    with (
        around_calls(step.loss, watch.around_layer),
        setting(product_hook, partial(watch.timed, "")),
    ):
        for _ in range(WARM_UP):
            trainer.train_step()
        watch.lap()
        watch.seconds.clear()
        before = trainer.progress.tokens
        for _ in range(STEPS):
            trainer.train_step()
        watch.lap()
    return table(watch.seconds, trainer.progress.tokens - before)


def table(seconds: Counter[tuple[str, str, bool]], tokens: int) -> str:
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
            "layer at a time. Training replays whole steps, and is faster.",
            "Products are the part of both passes that is spent multiplying matrices.",
        ]
    )
