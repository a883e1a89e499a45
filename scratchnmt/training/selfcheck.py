"""Before a device trains, it must take a few tiny steps as the array code takes them on NumPy."""

import hashlib
import logging
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scratchnmt import __version__
from scratchnmt.backend import CPU, Array, Device, get_device, make_key
from scratchnmt.backend.cuda import CudaDevice
from scratchnmt.cache import cache_folder
from scratchnmt.errors import UserError, summary
from scratchnmt.layers import Weights
from scratchnmt.models import EncoderDecoder, ModelConfig, build_model
from scratchnmt.options import Options
from scratchnmt.text.batches import Batch, make_batch
from scratchnmt.text.ids import UNK
from scratchnmt.training.optimizers import Optimizer
from scratchnmt.training.step import make_step

log = logging.getLogger("scratchnmt")

PACKAGE = Path(__file__).parents[1]
CHECKED_CODE = "backend", "layers", "models", "training"

STEPS = 3  # on a GPU the first is launched, the second recorded and the third only replayed
VOCABULARY, WIDTH, LENGTHS = 23, 16, (1, 2, 3, 6, 6)
RATE = 0.05  # large, so that a replay with stale weights is far off
TOLERANCE = {"fp32": 1e-3, "tf32": 0.1, "fp16": 0.1, "bf16": 0.25}
"""Of a relative error. Rounded products hide small faults, so a card is checked in fp32 as well."""


class Outcome(NamedTuple):
    """What one step computed, on the host."""

    loss: float
    gradient: dict[str, Array]
    moves: dict[str, Array]  # of the weights, in the update


class Trial(NamedTuple):
    kind: type[EncoderDecoder]
    config: ModelConfig
    options: Options
    rule: type[Optimizer] | None = None

    def recipe(self) -> str | None:
        """What decides which code runs. None for code of your own, which may change unseen."""
        if not all(c.__module__.startswith("scratchnmt.") for c in (self.kind, self.rule) if c):
            return None
        return repr((self.kind, self.config, self.options.optimizer, self.options.consistency > 0))


passed: set[tuple[type[Device], str | None]] = set()
"""On the CPU, in this process."""


def checked(
    device: Device,
    config: ModelConfig,
    kind: type[EncoderDecoder],
    auto: bool,
    options: Options | None = None,
    rule: type[Optimizer] | None = None,
) -> Device:
    """The device to train on. One that is wrong is an error or, if `auto` chose it, passed over."""
    if device.kernels_in_use == "numpy":
        return device
    trial = Trial(kind, shrunk(config, kind), options or Options(), rule)
    if not isinstance(device, CudaDevice):
        return checked_cpu(device, trial, auto)
    if not (fault := fault_of_card(device, trial)):
        if device.neglects_tensor_cores():
            log.info("This card's tensor cores work only with --precision fp16. See docs/gpu.md.")
        return device
    report = (
        f"The GPU failed a check against the CPU: {fault}. Please report this, with these details: "
        f"scratchnmt {__version__}, {kind.__name__}, {device.identity()}."
    )
    if not auto:
        raise UserError(f"{report} Nothing was trained. Until it is mended, use --device cpu.")
    log.warning("Using the CPU. %s", report)
    return checked(get_device("cpu"), config, kind, auto, options, rule)


def checked_cpu(device: Device, trial: Trial, auto: bool) -> Device:
    key = type(device), trial.recipe()
    if (trial.recipe() and key in passed) or not (fault := fault_of(device, trial)):
        passed.add(key)
        return device
    report = (
        f"{trial.kind.__name__} computes one thing on NumPy and another with the compiled kernels: "
        f"{fault}. Does it draw random numbers of its own, or keep any state? If not, please "
        "report this."
    )
    if not auto:
        raise UserError(f"{report} Nothing was trained. --kernels numpy runs the array code.")
    log.warning("Using NumPy, which is slower. %s", report)
    return CPU


def fault_of_card(card: CudaDevice, trial: Trial) -> str | None:
    """A card that has passed leaves a stamp, and is spared until it or the code changes."""
    stamp = stamp_path(card, trial)
    if stamp and stamp.exists():
        return None
    log.info("Compiling kernels, and checking the GPU against the CPU. This can take a minute.")
    with card.unrounded():
        fault = fault_of(card, trial)
    if trial.options.optimizer == "muon":  # it magnifies rounding, and has been checked above
        trial = trial._replace(options=replace(trial.options, optimizer="adam"), rule=None)
    if not fault and card.precision != "fp32":
        fault = fault_of(card, trial)
    if stamp and card.graphs and not fault:
        with suppress(OSError):  # the check is then made again next time
            stamp.parent.mkdir(parents=True, exist_ok=True)
            stamp.touch()
    return fault


def stamp_path(card: CudaDevice, trial: Trial) -> Path | None:
    if not (recipe := trial.recipe()):
        return None
    digest = hashlib.sha256(repr((__version__, card.identity(), recipe)).encode())
    for path in sorted(path for part in CHECKED_CODE for path in (PACKAGE / part).rglob("*")):
        if path.suffix in (".py", ".cu", ".cuh"):
            digest.update(path.read_bytes())
    return cache_folder() / "checked" / digest.hexdigest()[:32]


def shrunk(config: ModelConfig, kind: type[EncoderDecoder]) -> ModelConfig:
    """The same model with few words, and its sizes divided by as much as it allows."""
    config = replace(config, source_vocab=VOCABULARY, target_vocab=VOCABULARY)
    e, h = config.embed_size, config.hidden_size
    for factor in range(min(e, h) // WIDTH, 1, -1):
        if math.gcd(e, h) % factor == 0:
            small = replace(config, embed_size=e // factor, hidden_size=h // factor)
            with suppress(UserError, ValueError, AssertionError):  # not a multiple of --heads, say
                kind.check(small)
                build_model(small, kind)
                return small
    return config


def fault_of(device: Device, trial: Trial) -> str | None:
    """The first thing that the device gets wrong, if anything.

    Rounding can tip a maximum or a ReLU the other way, so only a fault that comes twice counts.
    """
    return fault_with_seed(device, trial, 0) and fault_with_seed(device, trial, 1)


def fault_with_seed(device: Device, trial: Trial, seed: int) -> str | None:
    expected = take_steps(CPU, trial, seed)
    try:
        found = take_steps(device, trial, seed, expected)
    except (MemoryError, UserError):
        raise
    except Exception as error:
        return f"a step ended in {type(error).__name__} ({summary(error)})"
    for number, outcomes in enumerate(zip(found, expected), 1):
        for what, gap in errors(*outcomes):
            if not gap <= TOLERANCE[device.precision]:
                return f"in step {number}, in {device.precision}, {what} was off by {gap:.1%}"
    return None


def take_steps(
    device: Device, trial: Trial, seed: int, followed: list[Outcome] | None = None
) -> list[Outcome]:
    """Updates use the gradients of `followed`, so that rounding errors do not add up."""
    rng, outcomes = np.random.default_rng(seed), []
    with device.active():
        model = build_model(trial.config, trial.kind)
        weights = Weights(model)
        weights.initialise(seed)
        options = replace(trial.options, weight_decay=0.1, clip_norm=1.0)
        step = make_step(model, weights, options, trial.rule)
        for number in range(1, STEPS + 1):
            factor = float(device.to_host(step.scale.value)[0])
            step.gradient(random_batch(rng), make_key(seed, number), 1 / factor)
            gradient = weights.split(device.to_host(weights.grads).copy())
            if followed:
                for name, parameter in weights.parameters.items():
                    wanted = followed[number - 1].gradient[name] * factor
                    parameter.grad[...] = device.from_host(wanted)
            before = device.to_host(weights.values).copy()
            step.update(number, RATE)
            moves = weights.split(device.to_host(weights.values) - before)
            outcomes.append(Outcome(step.tally().loss, gradient, moves))
    return outcomes


def random_batch(rng: np.random.Generator) -> Batch:
    """Always of one shape, with padding in changing places."""
    sources, targets = (
        [rng.integers(UNK + 1, VOCABULARY, [n]) for n in rng.permutation(LENGTHS)] for _ in range(2)
    )
    return make_batch(sources, targets)


def errors(found: Outcome, expected: Outcome) -> Iterator[tuple[str, float]]:
    """Relative errors. A tensor that is next to nothing is measured against the largest one."""
    yield "the loss", abs(found.loss / expected.loss - 1)
    for what, ours, theirs in zip(("gradient", "update"), found[1:], expected[1:]):
        sizes = {name: float(np.linalg.norm(tensor)) for name, tensor in theirs.items()}
        for name in reversed(theirs):
            gap = float(np.linalg.norm(ours[name] - theirs[name]))
            yield f"the {what} of {name}", gap / max(sizes[name], 1e-2 * max(sizes.values()))
