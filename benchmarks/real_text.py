"""How a Chinese-English model, in either direction, copes with the text that people really have.

    python benchmarks/real_text.py MODEL DATA [--split dev] [--show]

DATA is a folder of splits, as benchmarks/tatoeba_split.py makes for Tatoeba.
"""

import logging
import random
import re
from collections import Counter
from pathlib import Path

import click

import scratchnmt
from scratchnmt.decoding.metrics import bleu
from scratchnmt.text.lines import read_lines

SENTENCES, WORDS = 300, 200

# Synthetic sentences. Each capital letter in brackets is filled in anew.
TEMPLATES = [
    ("我有[N]本书。", "I have [N] books."),
    ("这个房间能住[N]个人。", "This room holds [N] people."),
    ("我们等了[N]分钟。", "We waited for [N] minutes."),
    ("他出生于[Y]年。", "He was born in [Y]."),
    ("这辆车要[M]美元。", "This car costs [M] dollars."),
    ("火车[T]出发。", "The train leaves at [T]."),
    ("[P]是我的朋友。", "[P] is my friend."),
    ("我昨天见到了[P]。", "I met [P] yesterday."),
    ("[P]和[P]在[Y]年结婚了。", "[P] and [P] got married in [Y]."),
    ("[P]给了我[N]个苹果。", "[P] gave me [N] apples."),
    ("请访问 [U] 。", "Please visit [U]."),
    ("你可以在 [U] 找到答案。", "You can find the answer at [U]."),
    ("有问题请写信给 [A] 。", "If you have questions, write to [A]."),
    ("[P]让我看 [U] 。", "[P] told me to look at [U]."),
    ("[H]想见你。", "[H] wants to see you."),
    ("你好，[H]！", "Hello, [H]!"),
    ("[H]给[H]写了[N]封信。", "[H] wrote [N] letters to [H]."),
    ("我需要一个新的[G]。", "I need a new [G]."),
    ("[G]坏了。", "The [G] is broken."),
    ("[P]买了[N]个[G]。", "[P] bought a [G] for [N] dollars."),
]
NAMES = "Priya Okafor Svetlana Mateo Zainab Kwame Ingrid Thandiwe Joaquin Anouk Farhad Niamh"
HOLDERS = "{name} {user_id} {0} {{customer}} ${who} %s %1$s %(author)s"
TERMS = [
    ("路由器", "router"),
    ("离心机", "centrifuge"),
    ("恒温器", "thermostat"),
    ("闪存盘", "flash drive"),
]
KINDS = {
    "numbers": "NYMT",
    "names": "P",
    "URLs and addresses": "UA",
    "placeholders": "H",
    "terms": "G",
}


def filler(code: str, rng: random.Random) -> str:
    return {
        "N": str(rng.randint(13, 999)),
        "Y": str(rng.randint(1850, 2030)),
        "M": f"{rng.randint(1000, 99999):,}",
        "T": f"{rng.randint(1, 23)}:{rng.randint(10, 59)}",
        "P": rng.choice(NAMES.split()),
        "U": f"https://example.org/{rng.choice(['a', 'docs/x_1', 'p?id='])}{rng.randint(1, 99)}",
        "A": f"{rng.choice(NAMES.split()).lower()}@example.com",
        "H": rng.choice(HOLDERS.split()),
    }[code]


def synthetic(side: int) -> list[tuple[str, list[tuple[str, str]]]]:
    """Sentences in Chinese (0) or English (1), each with the codes and texts that must arrive."""
    rng, found = random.Random(0), []
    for n in range(SENTENCES):
        text, wanted = TEMPLATES[n % len(TEMPLATES)][side], []
        while code := re.search(r"\[([A-Z])\]", text):
            both = rng.choice(TERMS) if code[1] == "G" else (filler(code[1], rng),) * 2
            text = text.replace(code[0], both[side], 1)
            wanted.append((code[1], both[1 - side]))
        found.append((text, wanted))
    return found


def count(text: str, translation: str) -> int:
    return len(re.findall(rf"(?<![A-Za-z0-9]){re.escape(text)}(?![A-Za-z0-9])", translation))


class Warned(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines: set[int] = set()

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.update(map(int, re.findall(r"^Line (\d+): ", record.getMessage())))


def report_spans(model, side: int, show: bool) -> None:
    cases, warned = synthetic(side), Warned()
    logging.getLogger("scratchnmt").addHandler(warned)
    glossary = {term[side]: term[1 - side] for term in TERMS}
    translations = model.translate([text for text, _ in cases], glossary=glossary)
    kept, total, silent = Counter(), Counter(), 0
    for number, ((source, wanted), translation) in enumerate(zip(cases, translations), 1):
        for code, text in wanted:
            arrived = count(text, translation) == wanted.count((code, text))
            total[code], kept[code] = total[code] + 1, kept[code] + arrived
            silent += not arrived and number not in warned.lines
        if show and number <= 2 * len(TEMPLATES):
            print(f"    {source}  ->  {translation}")
    for kind, codes in KINDS.items():
        print(f"Kept {kind}: {sum(kept[c] for c in codes)} of {sum(total[c] for c in codes)}")
    print(f"Lost without a warning: {silent}")


def report_single_words(model, sources: list[str], side: int, show: bool) -> None:
    """The words are the commonest of the split: of over three letters, or pairs of characters."""
    pattern = r"\b[a-z]{4,}\b" if side else r"(?=([\u4e00-\u9fff]{2}))"
    words = [word for word, _ in Counter(re.findall(pattern, " ".join(sources))).most_common(WORDS)]
    translations = model.translate(words, warn=False)
    loops = sum(bool(re.search(r"(\w.*?)\W*\1\W*\1|\b(\w+) \2\b", t, re.I)) for t in translations)
    lengths = sorted(len(t) if side else len(t.split()) for t in translations)
    print(f"Single words that loop: {loops} of {len(words)}; the longest has {lengths[-1]} words")
    if show:
        print("   ", *(f"{word} {text};" for word, text in zip(words, translations)))


@click.command()
@click.argument("folder", metavar="MODEL")
@click.argument("data", type=click.Path(path_type=Path))
@click.option("--split", default="test")
@click.option("--show", is_flag=True, help="Print some of the translations.")
def main(folder: str, data: Path, split: str, show: bool) -> None:
    model = scratchnmt.load(folder)
    side = ["zh", "en"].index(model.metadata.languages[0])
    sources, targets = (list(read_lines(data / f"{split}.{n}")) for n in model.metadata.languages)
    forms = {"as it is": sources, "without final stops": [s.rstrip(".。?？!！ ") for s in sources]}
    if side:
        forms |= {"in capitals": list(map(str.upper, sources))}
        forms |= {"in lower case": list(map(str.lower, sources))}
    for name, lines in forms.items():
        print(f"BLEU {name}: {bleu(model.translate(lines, warn=False), targets):.2f}")
    report_single_words(model, sources, side, show)
    report_spans(model, side, show)


if __name__ == "__main__":
    main()
