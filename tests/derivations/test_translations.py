"""A translated note has the equations, the code and the numbers of the English one."""

import re
from collections import Counter

import pytest

from tests.derivations.test_notes import FENCE, INLINE_MATH, LINK, ROOT, each, prose, read

FOLDER = ROOT / "derivations"
TRANSLATIONS = sorted(FOLDER.glob("zh/[0-9]*.md"))
LABEL = re.compile(r"^> .*Translated by a model\.$", re.MULTILINE)


def unordered(text):
    """What a translation keeps, though perhaps in another order."""
    outside = FENCE.sub("", LABEL.sub("", text))
    words = INLINE_MATH.sub("", outside)
    return Counter(
        INLINE_MATH.findall(outside)
        + re.findall(r"`[^`\n]+`", words)
        + re.findall(r"\(\d{1,2}(?:\.\d{1,2})?\)", words)
        + [
            number
            for row in re.findall(r"(?m)^\|.*", words)
            for number in re.findall(r"-?\d\.\d+", row)
        ]
        + [target.rpartition("/")[2] for target in LINK.findall(words)]
        + re.findall(r"(?m)^(?:#+ |\||- |<details>)", words)
    )


def differences(english, translated):
    if FENCE.findall(english) != FENCE.findall(translated):
        yield "The displayed equations or the examples differ."
    yield from (f"Missing: {item}" for item in unordered(english) - unordered(translated))
    yield from (f"Added: {item}" for item in unordered(translated) - unordered(english))


@each(TRANSLATIONS)
def test_a_translation_is_labelled_listed_and_equal_to_the_english(page):
    assert LABEL.search(read(page)) and page.name in LINK.findall(prose(page.parent / "README.md"))
    assert list(differences(read(FOLDER / page.name), read(page))) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [("W x + b", "W x - b"), ("[4. 1.]", "[4. 2.]"), ("$`N I O`$", "$`N I`$"), ("(0.2)", "(0.3)")],
)
def test_a_change_to_the_english_alone_is_caught(old, new):
    english = read(FOLDER / "01-linear.md").replace(old, new)
    assert list(differences(english, read(FOLDER / "zh" / "01-linear.md")))
