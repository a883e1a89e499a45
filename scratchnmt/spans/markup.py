"""Stand-ins: private characters that take the place of a document's inline markup.

With them a segment of any format is a plain string, and no text can be mistaken for markup.
"""

from enum import IntEnum

import regex

MOST = 0x2000  # stand-ins of one role in a segment
_FIRST = 0x100000  # of Unicode's last private plane


class Role(IntEnum):
    OPEN = 0  # <b>
    CLOSE = 1  # </b>, with the number of its partner
    MARK = 2  # an image or a change of style, which has no part in the grammar
    NAME = 3  # `code`, which stands in the sentence as a name would
    NUMBER = 4  # %d
    FIXED_NAME = 5  # the same two, where the format cannot change their order
    FIXED_NUMBER = 6


STAND_INS = f"{chr(_FIRST)}-{chr(_FIRST + len(Role) * MOST - 1)}"
STAND_IN = regex.compile(f"[{STAND_INS}]")
_SPLIT = regex.compile(f"([{STAND_INS}])")
_TOKEN = regex.compile(rf"[{STAND_INS}]|[\p{{L}}\p{{N}}]+")


def stand_in(role: Role, number: int) -> str:
    return chr(_FIRST + role * MOST + number)


def role_of(char: str) -> Role:
    return Role((ord(char) - _FIRST) // MOST)


def number_of(char: str) -> int:
    return (ord(char) - _FIRST) % MOST


def split(text: str) -> list[str]:
    """Text and stand-ins in turn, beginning and ending with text, which may be empty."""
    return _SPLIT.split(text)


def fits(source: str, translation: str) -> bool:
    """Whether the translation has the source's markup, as the same tree.

    Siblings may change places, as words do, unless their role fixes their order.
    """
    return not STAND_IN.search(source + translation) or _shape(source) == _shape(translation)


def _shape(text: str) -> object:
    """Each stand-in's parent, the order of the fixed ones, and the pairs that hold nothing.

    A sentence may close what an earlier one opened. That stand-in is the parent of what follows.
    """
    stack, parents, last, empty = [""], list[tuple[str, str]](), "", set[str]()
    for token in _TOKEN.findall(text):
        if STAND_IN.match(token):
            parents.append((token, stack[-1]))
            if role_of(token) is Role.OPEN:
                stack.append(token)
            elif role_of(token) is Role.CLOSE:
                partner = stand_in(Role.OPEN, number_of(token))
                empty |= {partner} & {last}
                stack[-1:] = [] if stack[-1] == partner else [token]
        last = token
    marks = [char for char, _ in parents if role_of(char) is Role.MARK]
    fixed = [char for char, _ in parents if role_of(char) >= Role.FIXED_NAME]
    return sorted(parents), marks, fixed, empty
