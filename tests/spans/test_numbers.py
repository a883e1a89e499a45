from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scratchnmt.spans.finding import Span, carried, find_spans, lost
from scratchnmt.spans.masking import written
from scratchnmt.spans.numbers import Need, Numbers
from tests.prose import conventions


def parts(line, pair):
    known = conventions("zh" if pair[:2] in ("zh", "ja") else "en")
    known = replace(known, scripts=[*known.scripts, "CYRILLIC"])
    return find_spans(line, known, Numbers(*pair.split("-")))


def found(line, pair):
    """Each number that must arrive, as it is written if it goes round the model."""
    spans = (each for each in parts(line, pair) if isinstance(each, Span) and each.quantity)
    return " | ".join(
        each.target * bool(each.quantity.need) + "?" * each.quantity.unsure
        for each in spans
        if each.quantity.need or each.quantity.unsure
    )


CASES = {
    "zh-en": [
        (
            "14亿人，3万本，2.5万美元，1亿2000万，3.5千万",
            "1.4 billion | 30,000 | 25,000 | 120 million | 35 million",
        ),
        ("四十二本，三百五十个，两万五，一千零一夜，七本书", "42 | 350 | 25,000 | 1001 | 7"),
        (
            "三十多万人，三点五万，-2万，三零五号，一百二十三万四千五百",
            "300,000+ | 35,000 | -20,000 | 305 | 1,234,500",
        ),
        (
            "3-5天，3-5万，三到五万，三四百，从3到5",
            "3-5 | 30,000-50,000 | 30,000-50,000 | 300-400 | 3 | 5",
        ),
        (
            "12 000人，1.234.567人，1.234,5米，３７％，٤٢个",
            "12,000 | 1,234,567 | 1,234.5 | 37% | 42",
        ),
        ("零下5度，是负三，138 0013 8000", "-5 | -3 | 138 0013 8000"),
        ("百分之五十，三分之一，百分之百", "50% | 1/3 | 100%"),
        (
            "7点15分，七点半，八点一刻，下午3点20，晚上12:05",
            "7:15 | 7:30 | 8:15 | 3:20 PM | 12:05 AM",
        ),
        ("星期三十点半，周五十二个人，三十一起走", "10:30 | 12 | 30"),
        ("1990年代，八十年代，20世纪60年代", "the 1990s | the 80s | the 1960s"),
        (
            "11月，十一月，2024年3月5号，二〇〇八年，3个月，13月",
            "November | November | March 5, 2024 | 2008 | 3 | 13",
        ),
        (
            "千万别，一点也不，万一，十分好，一起，三明治，乱七八糟，七七八八，十万火急，一五一十",
            "",
        ),
        ("十几个，几百个，百万富翁，有一点十分重要，一点一点，千千万万", ""),
        ("几十万人，12.000人，3,5米", "? | 12.000? | 3,5?"),
        (
            "007，555-0123，192.168.100.200，555 123 456",
            "007 | 555-0123 | 192.168.100.200 | 555 123 456",
        ),
    ],
    "en-zh": [
        (
            "1.4 billion, 3 million, $5m, 3 hundred thousand, two trillion",
            "14亿 | 300万 | 500万 | 30万 | 2万亿",
        ),
        ("forty-two, a hundred and one, two dozen, the twenty-first", "42 | 101 | 24 | 21"),
        ("half a million, two and a half million, several million", "50万 | 250万 | ?"),
        (
            "3 to 5 million, between 2 and 3 billion, 5 of 9 million",
            "300-500万 | 20亿 | 30亿 | 5 | 900万",
        ),
        (
            "at 7:15 p.m., at seven fifteen, a quarter to one, 08:30",
            "晚上7:15 | 7:15 | 12:45 | 08:30",
        ),
        ("in the 1990s, the sixties, in nineteen eighty-four", "1990年代 | 60年代 | 1984"),
        ("in May, on March 5, 2024, on the 3rd of June", "5月 | 2024年3月5日 | 6月3日"),
        ("two hundred and three hundred, three point one four", "200 | 300 | 3.14"),
        ("on Oct. 2, 1968 in June. 5 saw Jan.", "1968年10月2日 | 6月 | 5"),
        ("May I ask Theresa May for one second, or no one? Oh, millions.", ""),
    ],
    "de-en": [
        ("im Automaten 26.750 am 2.\xa0Oktober", "26,750 | October 2"),
        (
            "1.000 oder 3,5 oder 2,5 Mio. oder eine Milliarde",
            "1,000 | 3.5 | 2.5 million | 1 billion",
        ),
        ("zweiundvierzig, am 3. Mai um 7.15 Uhr, um 5 am Bahnhof", "42 | May 3 | 7:15 | 5"),
    ],
    "en-de": [("1,250.50 or 2 billion with Python 3.11", "1.250,50 | 2 Milliarden | 3.11")],
    "fr-en": [("quatre-vingt-dix-sept, deux mille vingt et un, un livre neuf", "97 | 2021")],
    "ru-en": [("сорок две книги, пять миллионов, 2,5 млрд", "42 | 5 million | 2.5 billion")],
    "sw-en": [("mia tatu na hamsini", "")],
    "ja-en": [("千五百円，二万五", "1500 | 20,005")],
    "shp-aym": [("1.250,5 y 3,5", "1.250,5 | 3,5")],
}


@pytest.mark.parametrize(
    ("pair", "line", "right"), [(pair, *case) for pair, cases in CASES.items() for case in cases]
)
def test_a_number_keeps_its_value(pair, line, right):
    assert found(line, pair) == right


def test_what_the_model_may_know_is_tried_and_checked():
    read, numbers = parts("十一月有四十二本和3万本。", "zh-en"), Numbers("zh", "en")
    assert written(carried(read)) == "十一月有四十二本和30,000本。"
    assert written(carried(read, Need.CHECKED)) == "November年有42本和30,000本。"
    assert not lost(read, "In November, forty-two and thirty thousand.", numbers)
    wrong = lost(read, "In 11 months, 42,000 and 30,000,000.", numbers)
    assert [span.source for span in wrong] == ["十一月", "四十二", "3万"]


WORDS = [
    *"0159.,:-十万亿点半分年月代多之百一二两零 ",
    "million",
    "half ",
    "a ",
    "May ",
    "pm",
    " to ",
    "nine",
]


@settings(derandomize=True, database=None, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(WORDS), max_size=30).map("".join), st.sampled_from(list(CASES)))
def test_no_text_is_lost_or_found_twice(line, pair):
    read = parts(line, pair)
    again = "".join(each.source if isinstance(each, Span) else each for each in read)
    assert again.lower() == line.lower()
    lost(read, line, Numbers(*pair.split("-")))
