"""One run, from its settings to a trained model folder."""

import gc
import logging
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from scratchnmt.backend import get_device
from scratchnmt.corpus.spec import data_spec, recorded
from scratchnmt.decoding.translator import Translator
from scratchnmt.errors import UserError
from scratchnmt.models import EncoderDecoder, build_model
from scratchnmt.options import Options
from scratchnmt.storage.files import SaveError, write_tensors
from scratchnmt.storage.folder import read_metadata, read_model, read_weights, write_config
from scratchnmt.storage.layout import CONFIG, FROZEN, NEW, STATE, WEIGHTS
from scratchnmt.storage.lock import lock_folder
from scratchnmt.storage.staging import clear, staging
from scratchnmt.training.config import presets
from scratchnmt.training.config.own_optimizer import optimizer_of
from scratchnmt.training.config.presets import Settings
from scratchnmt.training.data.cache import TrainingData
from scratchnmt.training.data.new_pieces import with_new_rows
from scratchnmt.training.data.prepare import architecture_of, begin_run, resume_run
from scratchnmt.training.loop import Trainer
from scratchnmt.training.monitoring.calibration import calibrate
from scratchnmt.training.monitoring.logger import Callback, clock
from scratchnmt.training.monitoring.search_tuning import tune_search
from scratchnmt.training.parallel import ProcessGroup
from scratchnmt.training.schedule import MAX_FAILURES
from scratchnmt.training.selfcheck import checked

log = logging.getLogger("scratchnmt")


class Finished(NamedTuple):
    """What is still needed of a run once it has taken its last step."""

    out: Path
    kind: type[EncoderDecoder]
    options: Options
    data: TrainingData
    step: int


def run(layers: list[Settings], group: ProcessGroup, callback: Callback | None) -> Path | None:
    """`layers` are a config file's settings and the flags. A profile leaves no folder."""
    given = presets.merge(layers)
    name, kernels = given.get("device", "auto"), given.get("kernels", "auto")
    if given.get("precision") == "int8":
        raise UserError("--precision int8 is for translating. Leave it out, and use pack --int8.")
    device = get_device(name, given.get("precision"), group.local_rank, kernels)
    try:
        with ExitStack() as held:
            with device.active():  # which back-translation runs on
                out, folder, resuming = group.lead(lambda: prepare(layers, held))
            metadata = read_metadata(folder)
            config, options = metadata.model, Options(**metadata.training["options"])
            kind = architecture_of(given, metadata, folder).kind
            auto = (name if device.name == "gpu" else kernels) == "auto"
            try:
                device = checked(
                    device, config, kind, auto, options, optimizer_of(metadata, folder)
                )
                held.enter_context(device.active())
                group.connect(device)
            except UserError:
                if group.rank == 0 and not resuming:
                    clear(folder)  # so that the command can be repeated with another device
                raise
            trainer = Trainer(out, folder, metadata, build_model(config, kind), group)
            if resuming:
                trainer.restore()
            else:
                initialise(trainer, given)
            trainer.load_corpus()
            if given.get("profile"):
                from scratchnmt.training.profile import profile_steps

                table = profile_steps(trainer)
                return group.lead(lambda: print(table))
            train_and_report(trainer, callback)
            done = Finished(out, kind, options, trainer.data, trainer.progress.step)
            del trainer  # the moments of a large model need not stay while its best weights search
            gc.collect()
            if options.tune_search and metadata.training.get("tuned_at") != done.step:
                group.lead(lambda: choose_search(done))
            if not metadata.calibration or metadata.calibration.step != done.step:
                group.lead(lambda: calibrate_doubts(done))
            return out
    except SaveError as error:
        raise UserError(f"{error} What was last saved is whole.") from error
    except MemoryError as error:
        raise UserError(
            "Out of memory. Lower --batch-tokens or --batch-size, or keep the batch and add "
            "--accumulate 4. If the model itself is too large, lower --hidden-size or --vocab-size."
        ) from error


def prepare(layers: list[Settings], held: ExitStack) -> tuple[Path, Path, bool]:
    """Claim --out until `held` closes. Returns it, where the run is, and whether that has begun."""
    given = presets.merge(layers)
    out, resume = given.get("out"), given.get("resume", False)
    if given.get("profile"):  # it leaves nothing behind, and touches no run in --out
        out = held.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
    folder = held.enter_context(lock_folder(out, may_exist=resume or given.get("overwrite", False)))
    if "init_from" in given and Path(given["init_from"]).expanduser().resolve() == folder.resolve():
        raise UserError("--init-from and --out name the same folder. Choose another --out.")
    if resume and (begun := begun_run(folder, given)):
        resume_run(begun, layers)
        return folder, begun, True
    occupied = (folder / WEIGHTS).exists() or (folder / STATE).exists()
    new = held.enter_context(staging(folder)) if occupied else folder
    begin_run(new, layers)
    return folder, new, False


def begun_run(folder: Path, given: Settings) -> Path | None:
    """The run to resume, if there is one. One that never reached its first save starts again."""
    for place in folder / NEW, folder:
        if (place / STATE).exists():
            return place
    if (folder / WEIGHTS).exists():
        raise UserError(
            f"{folder} has no {STATE} to resume from. Train on from it with --init-from."
        )
    if (folder / CONFIG).exists():
        stored = recorded(read_metadata(folder).training)
        if not data_spec(stored).is_demo and not given.keys() & presets.CORPUS_KEYS:
            raise UserError(
                f"The run in {folder} stopped before its first save. Repeat its whole command, "
                "with the data, and add --resume."
            )
    return None


def initialise(trainer: Trainer, given: Settings) -> None:
    weights, average, options = trainer.weights, trainer.optimizer.average, trainer.options
    if "init_from" in given:
        tensors = read_weights(Path(given["init_from"]).expanduser())
        tensors = with_new_rows(tensors, trainer.metadata, options.seed)
        if trainer.adapters:
            weights.initialise(options.seed)
            trainer.group.lead(lambda: write_tensors(trainer.folder / FROZEN, tensors))
        (trainer.adapters or weights).load(tensors)
    else:
        weights.initialise(options.seed, options.init_range)
    if average is not None:
        average[...] = weights.values
    if (
        trainer.folder == trainer.out
    ):  # a replacement that has not taken a step is not worth keeping
        trainer.group.lead(lambda: trainer.checkpoints.write(trainer.progress))


def train_and_report(trainer: Trainer, callback: Callback | None) -> None:
    progress, options, out = trainer.progress, trainer.options, trainer.out
    if trainer.finished() and progress.validated_step == progress.step and trainer.folder == out:
        more = "--init-from" if progress.failures >= MAX_FAILURES else "A larger budget"
        log.info("%s has finished: nothing to do. %s would train it further.", out, more)
        return
    count = sum(parameter.value.size for parameter in trainer.weights.parameters.values())
    verb = f"Resuming at step {progress.step}:" if progress.step else "Training"
    where = trainer.weights.device.describe()
    if trainer.group.size > 1:
        where += f" in {trainer.group.size} processes"
    what = f"adapters for {options.arch}" if trainer.adapters else options.arch
    log.info(f"{verb} {what}, {count:,} parameters, on {where}, into {out}")
    if trainer.folder != out:
        log.info("The model that is there now stays until this run's first validation.")
    trainer.run(callback)
    if trainer.spent() < 1 and 0 < options.patience <= progress.stale:
        log.info(
            f"Dev has not improved in {progress.stale} validations, so the run ends early. "
            "To train on, resume it with a budget, such as --max-epochs."
        )
    log.info(
        f"Trained {progress.step} steps in {clock(progress.seconds)}, at "
        f"{progress.tokens / max(progress.seconds, 1e-6):,.0f} tokens/s. "
        f"{out} holds the weights of step {progress.best_step}."
    )
    if not data_spec(recorded(trainer.metadata.training)).is_demo and (
        advice := trainer.still_improving()
    ):
        log.info("%s", advice)


def choose_search(done: Finished) -> None:
    """Tune the default search of the best weights, starting from what the options say."""
    metadata, model, _ = read_model(done.out, kind=done.kind)
    untuned = {name: getattr(done.options, name) for name in ("length_penalty", "no_repeat_ngram")}
    metadata = replace(metadata, search=replace(metadata.search, **untuned))
    search = tune_search(Translator([model], metadata), done.data)
    training = metadata.training | {"tuned_at": done.step}
    write_config(done.out, replace(metadata, search=search, training=training))


def calibrate_doubts(done: Finished) -> None:
    """Fit the confidence of the best weights, under the search that they will be used with."""
    metadata, model, _ = read_model(done.out, kind=done.kind)
    calibration = calibrate(Translator([model], metadata), done.data, done.step)
    write_config(done.out, replace(metadata, calibration=calibration))
