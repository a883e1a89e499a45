"""The training loop: step, log, validate and save, until the budget is spent."""

import logging
import math
import shlex
import time
from pathlib import Path

from scratchnmt.backend import make_key
from scratchnmt.decoding.translator import Translator
from scratchnmt.errors import UserError
from scratchnmt.layers import Weights
from scratchnmt.models import Loss, RDropLoss, build_model
from scratchnmt.options import SPECS, Options
from scratchnmt.storage.folder import (
    CONFIG,
    METRICS,
    REWIND,
    STATE,
    WEIGHTS,
    read_description,
    write_weights,
)
from scratchnmt.training.cache import read_cache
from scratchnmt.training.feed import Epoch
from scratchnmt.training.interrupts import Interrupted, deferred_signals
from scratchnmt.training.journal import Journal
from scratchnmt.training.optimizers import OPTIMIZERS
from scratchnmt.training.parallel import ProcessGroup
from scratchnmt.training.schedule import MAX_FAILURES, learning_rate, spent
from scratchnmt.training.state import Progress, Window, read_state, write_state
from scratchnmt.training.step import Step
from scratchnmt.training.validation import improves, swapped, validate

log = logging.getLogger("scratchnmt")

MAX_SKIPPED = 20
"""This many non-finite gradients in a row stop a run. The device is asked this often too."""


class Trainer:
    """Trains the run that `prepare` has put in a folder, on the active device."""

    def __init__(self, folder: Path, group: ProcessGroup) -> None:
        self.folder, self.group = folder, group
        self.description, self.data = read_description(folder), read_cache(folder)
        self.options = options = Options(**self.description.training["options"])
        self.model = build_model(self.description.model)
        self.weights = Weights(self.model)
        self.optimizer = OPTIMIZERS[options.optimizer](
            self.weights, options.clip_norm, options.weight_decay, options.averaging
        )
        loss = Loss(self.model, options.label_smoothing)
        if options.consistency:
            loss = RDropLoss(self.model, options.label_smoothing, options.consistency)
        self.step = Step(loss, self.optimizer)
        fixed = {name: getattr(options, name) for name, spec in SPECS.items() if not spec.free}
        self.progress = Progress(recipe=fixed | self.description.training["fingerprint"])
        self.rate = 0.0

    def load_epoch(self) -> None:
        self.epoch = Epoch(self.data.train, self.description, self.options, self.progress.epoch)

    def restore(self) -> None:
        recipe, self.progress = (
            self.progress.recipe,
            read_state(self.folder / STATE, self.optimizer),
        )
        if changed := [
            name for name, was in self.progress.recipe.items() if recipe.get(name) != was
        ]:
            raise UserError(
                f"Cannot resume {self.folder}: {CONFIG} and {STATE} disagree on {changed[0]}. "
                "Undo any edit, or copy the folder again."
            )
        if not (self.folder / WEIGHTS).exists():  # the next validation then writes it
            self.progress.best, self.progress.validated_step = {}, 0

    def spent(self, ahead: float = 0.0) -> float:
        return spent(self.options, self.progress, len(self.epoch), ahead)

    def finished(self) -> bool:
        return self.spent() >= 1 or self.progress.failures >= MAX_FAILURES

    def run(self) -> None:
        options, progress, group = self.options, self.progress, self.group
        self.journal = Journal(self.folder / METRICS, progress.metrics_bytes, silent=group.rank > 0)
        progress.validated_tenths = int(10 * self.spent())
        began, saved = time.monotonic() - progress.seconds, progress.seconds
        with deferred_signals() as signals, self.journal.showing():
            while not self.finished():
                self.train_step()
                # Processes that saw different times or signals would part ways.
                seconds, signalled = group.sum(time.monotonic() - began, len(signals))
                progress.seconds = seconds / group.size
                self.journal.advance(self.spent())
                self.log_and_validate()
                overdue = progress.seconds - saved >= options.save_every
                # After new best weights, the state must learn of them, or a worse model could win.
                if signalled or overdue or self.finished() or progress.best_step == progress.step:
                    self.collect()
                    group.lead(self.save)
                    saved = progress.seconds
                if signalled and not self.finished():
                    command = f"scratchnmt train --resume --out {shlex.quote(str(self.folder))}"
                    message = f"Saved at step {progress.step}. Go on with: {command}"
                    raise Interrupted(max(signals, default=15), message)
        if progress.validated_step < progress.step:  # it was resumed with a budget already spent
            self.log_and_validate()
            group.lead(self.save)

    def train_step(self) -> None:
        options, progress, device = self.options, self.progress, self.weights.device
        tokens, sentences = (
            self.epoch.tokens(progress.batch),
            len(self.epoch.batches[progress.batch]),
        )
        scale = 1 / (tokens if options.loss_per == "token" else sentences)  # of the whole batch
        for batch, first_row in self.epoch.shares(progress.batch, self.group, device.bucket):
            self.step.gradient(batch, make_key(options.seed, progress.step, first_row), scale)
        self.group.sum_gradients(self.weights.grads, device)
        self.rate = learning_rate(options, self.spent(ahead=0.5), progress.failures)
        self.step.update(progress.updates + 1, self.rate)

        progress.step += 1
        progress.updates += 1
        progress.tokens += tokens
        progress.window.steps += 1
        progress.window.tokens += tokens
        progress.batch += 1
        if progress.batch == len(self.epoch):
            progress.epoch, progress.batch = progress.epoch + 1, 0
            self.load_epoch()

    def log_and_validate(self) -> None:
        options, progress = self.options, self.progress
        if options.valid_every:
            due = progress.step % options.valid_every == 0
        else:
            due = int(10 * self.spent()) > progress.validated_tenths
        if progress.step % MAX_SKIPPED == 0:
            self.collect()
        if progress.window.steps and (progress.step % options.log_every == 0 or self.finished()):
            self.log()
        if due or self.finished():
            self.validate()
        if progress.window.steps and self.finished():  # by the plateau's last failure
            self.log()

    def collect(self) -> None:
        """Move the device's sums into the progress."""
        tally, window = self.step.tally(), self.progress.window
        self.step.clear_tally()
        window.loss += self.group.sum(tally.loss)[0]
        window.norm += tally.norm
        window.skipped += int(tally.skipped)
        if tally.skipped_in_a_row >= MAX_SKIPPED:
            count = int(tally.skipped_in_a_row)
            raise self.diverged(f"The gradient was not finite for {count} steps in a row")

    def diverged(self, symptom: str) -> UserError:
        return UserError(
            f"{symptom}, at step {self.progress.step}. Train again with a lower --lr, or with "
            "--precision fp32 on a GPU. What was last saved is untouched."
        )

    def log(self) -> None:
        self.collect()
        progress, window = self.progress, self.progress.window
        if window.skipped:
            log.warning("Skipped %d updates whose gradient was not finite.", window.skipped)
        row = {
            "step": progress.step,
            "epoch": round(progress.epoch + progress.batch / len(self.epoch), 4),
            "seconds": round(progress.seconds, 3),
            "loss": round(window.loss / window.tokens, 6),
            "gradient_norm": round(window.norm / max(1, window.steps - window.skipped), 6),
            "lr": self.rate,
            "tokens_per_second": round(
                window.tokens / max(progress.seconds - window.began, 1e-6), 1
            ),
        }
        self.journal.training(row, self.spent())
        progress.window = Window(began=progress.seconds)

    def validate(self) -> None:
        progress, plateau = self.progress, self.options.schedule == "plateau"
        scores = self.group.lead(self.score_and_keep)
        progress.validated_step, progress.validated_tenths = progress.step, int(10 * self.spent())
        if improves(scores, progress.best):
            progress.best, progress.best_step = scores, progress.step
        elif plateau:
            progress.failures += 1
            log.info("No better: back to step %d, at half the rate.", progress.best_step)
            rewound = read_state(self.rewind_path(progress.best_step), self.optimizer)
            progress.updates = rewound.updates

    def score_and_keep(self) -> dict[str, float]:
        """Score the averaged weights, or else the current ones, and save them if they are best."""
        progress, translator = self.progress, Translator([self.model], self.description)
        with swapped(self.weights, self.optimizer.average):
            scores, samples = validate(translator, self.data, self.options.select_by == "bleu")
            if math.isnan(scores["perplexity"]):
                raise self.diverged("The dev perplexity is not a number")
            if best := improves(scores, progress.best):
                write_weights(self.folder, self.weights, self.weights.values)
        if best and self.options.schedule == "plateau":
            write_state(self.rewind_path(progress.step), self.optimizer, progress)
        row = {f"dev_{name}": round(value, 4) for name, value in scores.items()}
        self.journal.validation({"step": progress.step, **row}, samples, best)
        return scores

    def rewind_path(self, step: int) -> Path:
        return self.folder / REWIND.format(step)

    def save(self) -> None:
        """Write the state. Until then the old state, and the rewind point that it names, stay."""
        self.progress.metrics_bytes = self.journal.sync()
        write_state(self.folder / STATE, self.optimizer, self.progress)
        for path in self.folder.glob(REWIND.format("*")):
            if path != self.rewind_path(self.progress.best_step):
                path.unlink()
