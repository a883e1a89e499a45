"""Whether numbers keep their value through a Chinese-English model, in either direction.

    python benchmarks/number_values.py MODEL [--seed 0] [--show]

The 300 sentences are synthetic. Each number is made together with the usual ways to write it in
both languages, by code that shares nothing with the translator's.
"""

import random
import re
from collections import Counter
from decimal import Decimal

import click

import scratchnmt

SENTENCES = 300
COUNTS = [
    ("这个国家有{}人。", "This country has {} people."),
    ("他有{}本书。", "He has {} books."),
    ("这辆车要{}美元。", "This car costs {} dollars."),
    ("我们需要{}个学生。", "We need {} students."),
    ("他们去年卖了{}辆自行车。", "They sold {} bicycles last year."),
    ("汤姆给了我{}美元。", "Tom gave me {} dollars."),
]
TIMES = [("我{}起床。", "I get up at {}."), ("火车{}出发。", "The train leaves at {}.")]
PERIODS = [
    ("他是{}出生的。", "He was born in {}."),
    ("我们{}去了北京。", "We went to Beijing in {}."),
]
ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
ONES += " fifteen sixteen seventeen eighteen nineteen"
TENS = "- - twenty thirty forty fifty sixty seventy eighty ninety"
MONTHS = "January February March April May June July August September October November December"


def english(n: int) -> str:
    for size, name in (10**6, "million"), (1000, "thousand"), (100, "hundred"):
        if n >= size:
            rest = f" {'and ' * (size == 100)}{english(n % size)}" if n % size else ""
            return f"{english(n // size)} {name}{rest}"
    if n < 20:
        return ONES.split()[n]
    return TENS.split()[n // 10] + f"-{english(n % 10)}" * bool(n % 10)


def chinese(n: int, first: bool = True) -> str:
    for size, name in (10**8, "亿"), (10**4, "万"), (1000, "千"), (100, "百"), (10, "十"):
        if n >= size:
            times = "" if first and n // size == 1 and size == 10 else chinese(n // size, first)
            rest = "零" * (n % size < size // 10) + chinese(n % size, False) if n % size else ""
            return times + name + rest
    return "零一二三四五六七八九"[n]


def short(n: int, size: int) -> str:
    return f"{(Decimal(n) / size).normalize():f}"


def ways(n: int) -> list[str]:
    """The usual ways to write n, in both languages."""
    multiples = [(10**4, "万"), (10**8, "亿"), (10**6, " million"), (10**9, " billion")]
    forms = [str(n), f"{n:,}", english(n), english(n).replace(" and", ""), chinese(n)]
    return forms + [short(n, size) + name for size, name in multiples if n >= size]


def case(kind: str, rng: random.Random) -> tuple[list[tuple[str, str]], str, str, list[str]]:
    """The sentences that suit, the number in Chinese and in English, and its right forms."""
    pick = rng.randint
    if kind == "multipliers":
        n = pick(11, 999) * 10 ** pick(3, 8)
        zh = short(n, 10**8) + "亿" if n >= 10**8 else short(n, 10**4) + "万"
        size, name = (10**9, "billion") if n >= 10**9 else (10**6, "million")
        size, name = (size, name) if n >= 10**6 else (1000, "thousand")
        return COUNTS, zh, f"{short(n, size)} {name}", ways(n)
    if kind == "words":
        n = rng.choice(
            [pick(3, 12), pick(13, 99), pick(101, 999), pick(11, 999) * 10 ** pick(2, 4)]
        )
        return COUNTS, chinese(n), english(n), ways(n)
    if kind == "groups":
        n = pick(10, 9999) * 1000 + rng.choice([0, pick(1, 999)])
        text = f"{n:,}".replace(",", rng.choice(" \u00a0."))
        return COUNTS, text, text, ways(n)
    if kind == "ranges":
        low, high = (low := pick(2, 6)), low + pick(1, 3)
        size, zh, en = rng.choice([(1, "", ""), (10**6, "00万", " million")])
        lows = [*ways(low * size), str(low), f"{low}00"]  # which may share the other's multiplier
        right = [a + to + b for a in lows for to in ("-", " to ", "到") for b in ways(high * size)]
        zh = f"{low}{zh[:2]}{rng.choice('-到')}{high}{zh}"
        return COUNTS, zh, f"{low}{rng.choice(['-', ' to '])}{high}{en}", right
    if kind == "times":
        hour, minute = pick(1, 12), rng.choice([15, 30, pick(10, 59)])
        zh = [f"{hour}点{minute}分", f"{chinese(hour)}点{chinese(minute)}分"]
        en = [f"{hour}:{minute}", f"{english(hour)} {english(minute)}"]
        if minute == 30:
            zh, en = (
                [*zh, f"{hour}点半", f"{chinese(hour)}点半"],
                [*en, f"half past {english(hour)}"],
            )
        return TIMES, rng.choice(zh), rng.choice(en), zh + en + [en[1].replace(" ", "-")]
    if kind == "decades":
        year = 10 * pick(190, 201)
        return PERIODS, f"{year}年代", f"the {year}s", [f"{year}年代", f"{year}s"]
    month = pick(1, 12)
    zh, name = [f"{month}月", f"{chinese(month)}月"], MONTHS.split()[month - 1]
    return PERIODS, rng.choice(zh), name, [*zh, name]


def holds(text: str, form: str) -> bool:
    """Whether the form is there, and is not part of another number."""
    text, form = text.translate(str.maketrans("两兩點萬億", "二二点万亿")), re.escape(form)
    numeral = "0-9一二三四五六七八九十百千万亿"
    after = rf"(?![{numeral}a-z]|[.,:]\d|[ -](?:hundred|thousand|[mb]illion)|-[a-z])"
    return bool(re.search(rf"(?i)(?<![{numeral}a-z])(?<!\d[.,:])(?<![a-z]-){form}{after}", text))


@click.command()
@click.argument("folder", metavar="MODEL")
@click.option("--seed", default=0)
@click.option("--show", is_flag=True, help="Print every translation, not only the wrong ones.")
def main(folder: str, seed: int, show: bool) -> None:
    model, rng = scratchnmt.load(folder), random.Random(seed)
    side = ["zh", "en"].index(model.metadata.languages[0])
    kinds = "multipliers", "words", "groups", "ranges", "times", "decades", "months"
    cases = [case(kinds[n % len(kinds)], rng) for n in range(SENTENCES)]
    lines = [rng.choice(frames)[side].format(both[side]) for frames, *both, _ in cases]
    counts = Counter()
    for review, (*_, right) in zip(model.review(lines), cases):
        kept = any(holds(review.translation, form) for form in right)
        verdict = "keep their value" if kept else "are doubted" if review.reasons else "are lost"
        counts[verdict] += 1
        if show or not kept:
            print(f"{review.source}  ->  {review.translation}  ({verdict})")
    print(f"Of {SENTENCES}:", ", ".join(f"{n} {verdict}" for verdict, n in counts.most_common()))


if __name__ == "__main__":
    main()
