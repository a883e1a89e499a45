"""The training loop: step, log, validate and save, until the budget is spent."""

import logging
import math
import time
from itertools import islice
from pathlib import Path

from scratchnmt.backend import make_key
from scratchnmt.decoding.processor import keeps_spans
from scratchnmt.decoding.translator import Translator
from scratchnmt.errors import UserError, quoted
from scratchnmt.layers import Weights
from scratchnmt.models import EncoderDecoder
from scratchnmt.options import OPTIONS, Options, flag
from scratchnmt.spans.augmentation import SlotAugmentation
from scratchnmt.storage.files import read_tensors, write_tensors
from scratchnmt.storage.folder import Metadata, write_weights
from scratchnmt.storage.layout import FROZEN, METRICS, WEIGHTS
from scratchnmt.storage.staging import install
from scratchnmt.training.adapters import Adapters
from scratchnmt.training.checkpoints import Checkpoints, DivergenceCheck
from scratchnmt.training.config.own_optimizer import optimizer_of
from scratchnmt.training.config.presets import BUDGET
from scratchnmt.training.data.cache import read_cache
from scratchnmt.training.data.epochs import Epoch
from scratchnmt.training.interrupts import Interrupted, deferred_signals
from scratchnmt.training.monitoring.logger import Callback, TrainingLogger
from scratchnmt.training.monitoring.validation import (
    ValidationSchedule,
    improves,
    stagnates,
    swapped,
    timed,
    validate,
)
from scratchnmt.training.parallel import ProcessGroup
from scratchnmt.training.schedule import gave_up, learning_rate, spent
from scratchnmt.training.state import Progress, Window
from scratchnmt.training.step import make_step

log = logging.getLogger("scratchnmt")

MAX_SKIPPED = 20
"""This many non-finite gradients in a row stop a run. The device is asked this often too."""


class Trainer:
    """Trains the run that `prepare` has put in `folder`, on the active device.

    That is `out`, unless the run is staged to replace the model there.
    """

    def __init__(
        self,
        out: Path,
        folder: Path,
        metadata: Metadata,
        model: EncoderDecoder,
        group: ProcessGroup,
    ) -> None:
        self.out, self.folder, self.group = out, folder, group
        self.metadata, self.model = metadata, model
        self.options = options = Options(**metadata.training["options"])
        self.shapes = {name: each.value.shape for name, each in model.parameters().items()}
        self.adapters = Adapters(model, options.lora) if options.lora else None
        self.weights = Weights(model)
        self.step = make_step(model, self.weights, options, optimizer_of(metadata, folder))
        self.optimizer = self.step.optimizer
        self.checkpoints = Checkpoints(folder, self.step)
        fixed = {name: getattr(options, name) for name, each in OPTIONS.items() if not each.free}
        fixed |= metadata.model.own
        self.progress = Progress(recipe=fixed | metadata.training["fingerprint"])
        self.rate = 0.0
        self.perplexities: list[float] = []  # of this process's validations
        self.rewound_from_ruin = False  # such a failure must not count against the saved run

    def load_corpus(self) -> None:
        metadata, self.data, self.variation = self.metadata, read_cache(self.folder), None
        if keeps_spans(metadata):
            self.variation = SlotAugmentation(self.data.train, metadata.source, metadata.target)
        self.load_epoch()

    def load_epoch(self) -> None:
        self.epoch: Epoch = Epoch(
            self.data.train, self.metadata, self.options, self.progress.epoch, self.variation
        )

    def restore(self) -> None:
        if self.adapters:
            self.adapters.load(read_tensors(self.folder / FROZEN, self.shapes)[0])
        self.progress = self.checkpoints.read(self.progress.recipe)
        if not self.group.lead(lambda: self.checkpoints.has_best_weights(self.shapes)):
            # A validation will write them.
            self.progress.best, self.progress.validated_step = {}, 0

    def spent(self, ahead: float = 0.0) -> float:
        return spent(self.options, self.progress, len(self.epoch), ahead)

    def finished(self) -> bool:
        return self.spent() >= 1 or gave_up(self.options, self.progress)

    def run(self, callback: Callback | None = None) -> None:
        options, progress, group = self.options, self.progress, self.group
        self.warm_up()
        self.logger = TrainingLogger(
            self.folder / METRICS, progress.metrics_bytes, group.rank > 0, callback
        )
        progress.validated_tenths, self.saved_step = int(10 * self.spent()), progress.step
        began, saved = time.monotonic() - progress.seconds, progress.seconds
        with deferred_signals() as signals, self.logger.showing():
            while not self.finished():
                self.train_step()
                # Processes that saw different times or signals would part ways.
                seconds, signalled = group.sum(time.monotonic() - began, len(signals))
                progress.seconds = seconds / group.size
                self.logger.advance(self.spent())
                self.log_and_validate()
                overdue = progress.seconds - saved >= options.save_every
                # After new best weights, the state must learn of them, or a worse model could win.
                if signalled or overdue or self.finished() or progress.best_step == progress.step:
                    self.collect()
                    self.save()
                    saved = progress.seconds
                if signalled and not self.finished():
                    raise Interrupted(max(signals, default=15), self.resume_hint())
        if progress.validated_step < progress.step:  # it was resumed with a budget already spent
            self.log_and_validate()
            self.save()
        if self.saved_step < progress.step:
            error = self.diverged("The loss is far worse than that of guessing")
            if self.folder != self.out:
                raise error
            log.warning("%s", error)

    def warm_up(self) -> None:
        """Compile whatever a step, a validation and a save need, before the clock starts."""
        shares = self.epoch.shares(self.progress.batch, self.group, self.weights.device.bucket)
        for batch, first_row in islice(shares, 1):
            self.step.warm_up(batch, make_key(self.options.seed, self.progress.step, first_row))
        self.divergence = DivergenceCheck(self.model, self.data.train)
        self.validations = ValidationSchedule(self.options, self.spent())
        translator = Translator([self.model], self.metadata)
        self.validations.cost = self.group.lead(
            lambda: self.validations.warm_up(translator, self.data)
        )

    def train_step(self) -> None:
        options, progress, device = self.options, self.progress, self.weights.device
        tokens = self.epoch.tokens(progress.batch)
        sentences = len(self.epoch.batches[progress.batch])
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
        if progress.step % MAX_SKIPPED == 0:
            self.collect()
        if progress.window.steps and (progress.step % options.log_every == 0 or self.finished()):
            self.log()
        if self.validations.due(progress, self.spent()) or self.finished():
            self.validate()
        if progress.window.steps and self.finished():  # by that validation
            self.log()

    def collect(self) -> None:
        """Move the device's sums into the progress."""
        tally, window = self.step.tally(), self.progress.window
        self.step.clear_tally()
        window.loss += self.group.sum(tally.loss)[0]
        window.norm += tally.norm
        window.skipped += int(tally.skipped)
        window.overflows += int(tally.overflows)
        if tally.skipped_in_a_row >= MAX_SKIPPED:
            count = int(tally.skipped_in_a_row)
            raise self.diverged(f"The gradient was not finite for {count} steps in a row")

    def diverged(self, symptom: str) -> UserError:
        kept = f"The save of step {self.saved_step} is untouched, and --resume goes on from it."
        return UserError(
            f"{symptom}, at step {self.progress.step}. Use a lower --lr, or --precision fp32 on a "
            f"GPU. {kept if self.folder == self.out else 'The earlier model is untouched.'}"
        )

    def log(self) -> None:
        self.collect()
        progress = self.progress
        self.logger.training(progress, len(self.epoch), self.rate, self.spent())
        progress.window = Window(began=progress.seconds)

    def validate(self) -> None:
        options, progress = self.options, self.progress
        scores, self.validations.cost = self.group.lead(lambda: timed(self.score_and_keep))
        self.validations.last = self.spent()
        progress.validated_step, progress.validated_tenths = progress.step, int(10 * self.spent())
        self.perplexities.append(scores["perplexity"])
        stale = stagnates(scores, progress.best, options.select_by)
        progress.stale = progress.stale + 1 if stale else 0
        self.rewound_from_ruin = False
        if improves(scores, progress.best, options.select_by):
            progress.best, progress.best_step = scores, progress.step
        elif options.schedule == "plateau":
            progress.failures += 1
            self.rewound_from_ruin = self.group.lead(self.divergence.diverged)
            log.info("No better: back to step %d, at half the rate.", progress.best_step)
            progress.updates = self.checkpoints.rewind(progress.best_step).updates

    def score_and_keep(self) -> dict[str, float]:
        """Score the averaged weights, or else the current ones, and save them if they are best."""
        progress, select_by = self.progress, self.options.select_by
        translator = Translator([self.model], self.metadata)
        with swapped(self.weights, self.optimizer.average):
            scores, samples = validate(translator, self.data, select_by)
            if math.isnan(scores["perplexity"]):
                raise self.diverged("The dev perplexity is not a number")
            if best := improves(scores, progress.best, select_by):
                self.write_best_weights()
        if best and self.options.schedule == "plateau":
            self.checkpoints.mark(progress)
        self.logger.validation(progress.step, scores, samples, best)
        return scores

    def write_best_weights(self) -> None:
        if self.adapters:
            write_tensors(self.folder / WEIGHTS, self.adapters.merged())
        else:
            write_weights(self.folder, self.weights, self.weights.values)

    def save(self) -> None:
        """Write the state, unless it is ruined. A staged run that has a model then moves in."""
        if self.rewound_from_ruin or self.group.lead(self.divergence.diverged):
            return
        self.progress.metrics_bytes = self.group.lead(self.logger.sync)
        self.group.lead(lambda: self.checkpoints.write(self.progress))
        self.saved_step = self.progress.step
        if self.folder != self.out and self.progress.best:
            self.group.lead(lambda: install(self.out))
            self.folder = self.checkpoints.folder = self.out
            self.logger.path = self.out / METRICS

    def still_improving(self) -> str | None:
        """Advice for a run whose budget ended while dev perplexity was falling fast."""
        if len(self.perplexities) < 3 or self.perplexities[-1] > 0.95 * self.perplexities[-3]:
            return None
        limits = {name: getattr(self.options, name) for name in BUDGET}
        doubled = " ".join(f"{flag(name)} {2 * limit}" for name, limit in limits.items() if limit)
        command = f"{self.resume_command()} {doubled}"
        return f"Dev perplexity was still falling fast. To train as long again: {command}"

    def resume_command(self) -> str:
        command = f"scratchnmt train --resume --out {quoted(self.out)}"
        has_code = self.metadata.code or "optimizer_code" in self.metadata.training
        return command + (" --trust-code" if has_code else "")

    def resume_hint(self) -> str:
        note = "" if self.folder == self.out else " The earlier model stays until this validates."
        return f"Saved at step {self.saved_step}.{note} Go on with: {self.resume_command()}"
