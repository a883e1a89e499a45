"""How much of the budget is spent, and the learning rate that follows from it."""

from scratchnmt.options import Options
from scratchnmt.training.state import Progress

MAX_FAILURES = 5  # under the plateau schedule


def spent(options: Options, progress: Progress, batches: int, ahead: float = 0.0) -> float:
    """The share of the budget used, `ahead` steps from now, in an epoch of `batches` steps."""
    used = (
        (progress.step + ahead, options.max_steps),
        (progress.epoch + (progress.batch + ahead) / batches, options.max_epochs),
        (progress.seconds / 60, options.max_minutes),
    )
    return max(amount / limit for amount, limit in used if limit)


def learning_rate(options: Options, share: float, failures: int) -> float:
    """The rate when `share` of the budget is spent."""
    if share < options.warmup:
        factor = share / options.warmup
    elif options.schedule == "linear":
        factor = max(0.0, 1 - share) / (1 - options.warmup)
    else:
        factor = 1.0
    return options.lr * factor * 0.5**failures  # (9.12)


def gave_up(options: Options, progress: Progress) -> bool:
    """Whether dev has failed to improve for so long that the run ends before its budget."""
    return progress.failures >= MAX_FAILURES or 0 < options.patience <= progress.stale
