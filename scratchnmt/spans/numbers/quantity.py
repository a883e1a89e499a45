"""A number that was read from a text, apart from how any language writes it."""

from collections.abc import Iterator
from decimal import Decimal
from enum import Enum, IntEnum, auto
from typing import NamedTuple


class Form(Enum):
    """The comment says what the values are."""

    AMOUNT = auto()  # one number, or the two ends of a range
    PERCENT = auto()
    FRACTION = auto()  # numerator and denominator
    DIGITS = auto()  # a year or a room, which is written with no separators
    CLOCK = auto()  # hour and minute, as they were said
    TIME = auto()  # the same on a clock of 24 hours, since the time of day was said too
    DATE = auto()  # year, month and day, of which 0 is missing
    DECADE = auto()
    VERBATIM = auto()  # the groups of digits in something to copy, such as 555-0123


class Need(IntEnum):
    NONE = 0  # it may be no number at all, like the 一 of 一起 or the "one" of "no one"
    CHECKED = 1  # the model may well know it, so is tried first
    CARRIED = 2


class Quantity(NamedTuple):
    start: int
    end: int
    form: Form
    values: tuple[Decimal | int, ...]
    need: Need = Need.CARRIED
    scale: int = 1  # the multiplier that it ended with, such as 万 or million
    unsure: bool = False
    over: bool = False  # whether it is a bound, as in 三十多万
    reads: str = ""  # what the model is to read after its slot, such as 点 after a time

    def facts(self) -> Iterator[object]:
        """What a translation must state too, in whatever form."""
        if self.form in (Form.CLOCK, Form.TIME):
            hour, minute = self.values
            yield (hour % 12, minute) if minute else hour % 12 or 12
        elif self.form is Form.DATE:
            year, month, day = self.values
            yield from filter(None, (year, month and f"month {month}", day))
        elif self.form is Form.DECADE:
            yield f"decade {self.values[0] % 100}"
        else:
            yield from self.values
