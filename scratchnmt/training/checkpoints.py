"""Saving a run and taking it up again, without ever putting a worse state over a usable one."""

import logging
import math
from pathlib import Path

import numpy as np

from scratchnmt.decoding.scoring import log_likelihoods
from scratchnmt.errors import UserError
from scratchnmt.models import EncoderDecoder
from scratchnmt.storage.files import Shapes, read_tensors, saving, with_retries
from scratchnmt.storage.layout import CONFIG, REWIND, STATE, WEIGHTS
from scratchnmt.text.encoded import EncodedPairs
from scratchnmt.training.state import Progress, read_state, write_state
from scratchnmt.training.step import Step

log = logging.getLogger("scratchnmt")

PROBE_PAIRS = 8
RUINED = 1.5
"""A run has diverged if its loss is this many times both that of guessing and that at its start."""


class DivergenceCheck:
    """Tells a model that has diverged by its loss on a few training pairs.

    The loss of the last step cannot: it was computed before the last update.
    """

    def __init__(self, model: EncoderDecoder, pairs: EncodedPairs) -> None:
        rows = range(0, len(pairs), -(-len(pairs) // PROBE_PAIRS))
        self.model = model
        self.sources = [pairs.source[row].tolist() for row in rows]
        self.targets = [pairs.target[row].tolist() for row in rows]
        self.limit = RUINED * max(math.log(model.config.target_vocab), self.loss())

    def loss(self) -> float:
        with np.errstate(all="ignore"):
            totals = log_likelihoods([self.model], self.sources, self.targets)
        return -totals.sum() / sum(len(target) + 1 for target in self.targets)

    def diverged(self) -> bool:
        return not self.loss() <= self.limit


class Checkpoints:
    """The state for resuming, and the plateau schedule's point to go back to."""

    def __init__(self, folder: Path, step: Step) -> None:
        self.folder, self.step = folder, step

    def write(self, progress: Progress) -> None:
        """Until this is done, the old state and the rewind point that it names stay."""
        write_state(self.folder / STATE, self.step.optimizer, progress, self.step.scale)
        for path in self.folder.glob(REWIND.format("*")):
            if path != self.rewind_path(progress.best_step):
                with saving(path):
                    with_retries(Path.unlink, path)

    def read(self, recipe: dict[str, object]) -> Progress:
        progress = read_state(self.folder / STATE, self.step.optimizer, self.step.scale)
        if changed := [name for name, was in progress.recipe.items() if recipe.get(name) != was]:
            raise UserError(
                f"Cannot resume {self.folder}: {CONFIG} and {STATE} disagree on {changed[0]}. "
                "Undo any edit, or copy the folder again."
            )
        return progress

    def has_best_weights(self, shapes: Shapes) -> bool:
        path = self.folder / WEIGHTS
        try:
            read_tensors(path, shapes)
        except UserError:
            if path.exists():
                log.warning("%s is damaged. The run's latest weights will take its place.", path)
            return False
        return True

    def mark(self, progress: Progress) -> None:
        write_state(self.rewind_path(progress.step), self.step.optimizer, progress, self.step.scale)

    def rewind(self, step: int) -> Progress:
        return read_state(self.rewind_path(step), self.step.optimizer, self.step.scale)

    def rewind_path(self, step: int) -> Path:
        return self.folder / REWIND.format(step)
