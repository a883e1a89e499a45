"""`scratchnmt.train`: from options to a trained model folder."""

import logging
import os
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from scratchnmt.backend import get_device
from scratchnmt.errors import UserError
from scratchnmt.storage.claim import claim
from scratchnmt.storage.files import SaveError
from scratchnmt.storage.folder import CONFIG, STATE, WEIGHTS, read_description, read_model
from scratchnmt.training import presets
from scratchnmt.training.journal import clock
from scratchnmt.training.loop import Trainer
from scratchnmt.training.parallel import ProcessGroup, join_group
from scratchnmt.training.prepare import begin_run, resume_run
from scratchnmt.training.schedule import MAX_FAILURES
from scratchnmt.training.state import write_state

log = logging.getLogger("scratchnmt")


def train(
    *,
    config: str | os.PathLike[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    profile: bool = False,
    **flags: Any,
) -> Path:
    """Train a model and return its folder.

    The arguments are the flags of `scratchnmt train`, with _ for -, as in
    `train(data="corpus", pair="zh-en", out="model", max_minutes=10)`. A mistake raises `UserError`.
    Progress goes to the logger `scratchnmt`, at the level INFO.
    """
    group = join_group()
    with group.working(), ExitStack() as held:
        flags = {name: value for name, value in flags.items() if value is not None}
        presets.check(flags)
        layers = [presets.read_config(config) if config else {}, flags]
        given = presets.combine({}, layers)
        if resume and overwrite:
            raise UserError("Give --resume or --overwrite, not both.")
        if resume and "out" not in given:
            raise UserError("--resume needs --out, to say which run.")
        device = get_device(given.get("device", "auto"), given.get("precision"), group.local_rank)

        def prepare() -> tuple[Path, bool]:
            if profile:  # it leaves nothing behind, and touches no run in --out
                given["out"] = held.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
            folder = held.enter_context(claim(given.get("out"), may_exist=resume or overwrite))
            resuming = resume and has_state(folder, given)
            (resume_run if resuming else begin_run)(folder, layers)
            return folder, resuming

        held.enter_context(device.active())
        group.connect(device)
        try:
            folder, resuming = group.lead(prepare)
            trainer = start(folder, group, resuming, given.get("init_from"))
            if profile:
                from scratchnmt.training.profile import profile_steps

                table = profile_steps(trainer)
                group.lead(lambda: print(table))
            else:
                run(trainer)
        except SaveError as error:
            raise UserError(f"{error} The last save is whole; `train --resume` goes on.") from error
        except MemoryError as error:
            raise UserError(
                "Out of memory. Lower --batch-tokens or --batch-size, or keep the batch and add "
                "--accumulate 4. If the model itself is too large, lower --hidden-size or "
                "--vocab-size."
            ) from error
    return folder


def has_state(folder: Path, given: dict[str, Any]) -> bool:
    """Whether there is a run to resume. One that never reached its first save starts again."""
    if (folder / STATE).exists():
        return True
    if (folder / WEIGHTS).exists():
        raise UserError(
            f"{folder} has no {STATE} to resume from. Train on from it with --init-from."
        )
    if (folder / CONFIG).exists():
        stored = read_description(folder).training.get("data", {})  # refuses a foreign config.json
        if not presets.is_demo(stored) and not (given.get("data") or given.get("train")):
            raise UserError(
                f"The run in {folder} stopped before its first save. Repeat its whole command, "
                "with the data, and add --resume."
            )
    return False


def start(folder: Path, group: ProcessGroup, resuming: bool, init_from: str | None) -> Trainer:
    trainer = Trainer(folder, group)
    weights, optimizer, options = trainer.weights, trainer.optimizer, trainer.options
    if resuming:
        trainer.restore()
    else:
        if init_from:
            weights.values[...] = read_model(init_from).weights.values
            weights.device.mirror(weights.values)
        else:
            weights.initialise(options.seed, options.init_range)
        if optimizer.average is not None:
            optimizer.average[...] = weights.values
        group.lead(lambda: write_state(folder / STATE, optimizer, trainer.progress))
    trainer.load_epoch()
    return trainer


def run(trainer: Trainer) -> None:
    progress, folder = trainer.progress, trainer.folder
    if trainer.finished() and progress.validated_step == progress.step:
        more = "--init-from" if progress.failures >= MAX_FAILURES else "A larger budget"
        log.info("%s has finished: nothing to do. %s would train it further.", folder, more)
        return
    count = sum(parameter.value.size for parameter in trainer.weights.parameters.values())
    verb = f"Resuming at step {progress.step}:" if progress.step else "Training"
    where = trainer.weights.device.describe()
    if trainer.group.size > 1:
        where += f" in {trainer.group.size} processes"
    log.info(
        "%s %s, %s parameters, on %s, into %s",
        verb,
        trainer.options.arch,
        f"{count:,}",
        where,
        folder,
    )
    trainer.run()
    log.info(
        "Trained %d steps in %s, at %s tokens/s. %s holds the weights of step %d.",
        progress.step,
        clock(progress.seconds),
        f"{progress.tokens / progress.seconds:,.0f}",
        folder,
        progress.best_step,
    )
