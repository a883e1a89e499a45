"""A synthetic Chinese-English corpus from a small grammar.

Each sentence has exactly one translation in either direction, and the word order really differs:
Chinese puts time and place before the verb and a relative clause before its noun, and chooses a
measure word by the noun; English marks tense, number and questions instead.

    昨天住在北京的医生在商店买了三本新书。
    The doctor who lives in Beijing bought three new books in the shop yesterday.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, TypeVar

CREDIT = "Synthetic sentences from a small grammar: the model will know no other language."
SIZES = {"test": 300, "dev": 200, "train": 8000}

T = TypeVar("T")
Phrase = tuple[str, str]  # Chinese, English


class Noun(NamedTuple):
    zh: str
    measure: str
    en: str


class Verb(NamedTuple):
    zh: str
    base: str
    past: str


class Topic(NamedTuple):
    """Nouns with the verbs and adjectives that suit all of them."""

    nouns: list[Noun]
    verbs: list[Verb]
    adjectives: list[Phrase]


def _phrases(text: str) -> list[Phrase]:
    return [(zh, en) for zh, en in (entry.strip().split(" ", 1) for entry in text.split(","))]


def _topic(nouns: str, verbs: str, adjectives: str) -> Topic:
    return Topic(
        [Noun(*entry.split()) for entry in nouns.split(",")],
        [Verb(*entry.split()) for entry in verbs.split(",")],
        _phrases(adjectives),
    )


_TRADE = "买 buy bought, 卖 sell sold"
_TOPICS = [
    _topic(
        "书 本 book, 杂志 本 magazine, 小说 本 novel, 报纸 份 newspaper",
        f"读 read read, 借 borrow borrowed, 翻译 translate translated, {_TRADE}",
        "新 new, 旧 old, 有趣的 interesting, 有名的 famous",
    ),
    _topic(
        "信 封 letter, 诗 首 poem, 文章 篇 article, 故事 个 story",
        "写 write wrote, 读 read read, 翻译 translate translated",
        "长 long, 短 short, 有趣的 interesting, 奇怪的 strange",
    ),
    _topic(
        "苹果 个 apple, 橙子 个 orange, 香蕉 根 banana, 蛋糕 个 cake, 鸡蛋 个 egg",
        f"吃 eat ate, 切 cut cut, {_TRADE}",
        "大 big, 小 small, 新鲜的 fresh, 好吃的 delicious",
    ),
    _topic(
        "猫 只 cat, 狗 只 dog, 鸟 只 bird, 马 匹 horse, 兔子 只 rabbit",
        "喂 feed fed, 画 draw drew, 找到 find found, 看见 see saw",
        "黑 black, 白 white, 小 small, 可爱的 cute",
    ),
    _topic(
        "衬衫 件 shirt, 外套 件 coat, 裙子 条 skirt, 帽子 顶 hat",
        f"洗 wash washed, 做 make made, {_TRADE}",
        "红 red, 蓝 blue, 白 white, 新 new, 漂亮的 beautiful",
    ),
    _topic(
        "自行车 辆 bicycle, 汽车 辆 car, 电脑 台 computer, 桌子 张 table, 椅子 把 chair",
        f"修 repair repaired, 借 borrow borrowed, {_TRADE}",
        "新 new, 旧 old, 便宜的 cheap, 昂贵的 expensive",
    ),
]
_PRONOUNS = _phrases("我 I, 你 you, 他 he, 她 she, 我们 we, 他们 they")
_OWNERS = _phrases("我的 my, 你的 your, 他的 his, 她的 her, 我们的 our")
_RELATIONS = _phrases("朋友 friend, 妈妈 mother, 爸爸 father, 邻居 neighbour, 女儿 daughter")
_PEOPLE = _phrases("老师 teacher, 学生 student, 医生 doctor, 护士 nurse, 司机 driver, 男孩 boy")
_CITIES = _phrases("北京 Beijing, 上海 Shanghai, 伦敦 London, 巴黎 Paris")
_PLACES = _phrases(
    "在家 at home, 在学校 at school, 在公园 in the park, 在商店 in the shop, "
    "在市场 at the market, 在车站 at the station, 在办公室 in the office, 在花园 in the garden"
)
_PAST = _phrases("昨天 yesterday, 上周 last week, 上个月 last month, 去年 last year")
_FUTURE = _phrases("明天 tomorrow, 今晚 tonight, 下周 next week, 下个月 next month, 明年 next year")
_NUMBERS = _phrases("两 two, 三 three, 四 four, 五 five, 六 six, 七 seven, 八 eight")
_DEMONSTRATIVES = _phrases("这 this, 那 that")
_NOTHING = ("", "")


class _Grammar:
    """Each method draws one phrase in both languages."""

    def __init__(self) -> None:
        # Only `random()` is promised to give the same numbers in every version of Python.
        self.draw = random.Random(224).random

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self.draw() * len(options))]

    def maybe(self, chance: float, options: Sequence[Phrase]) -> Phrase:
        return self.pick(options) if self.draw() < chance else _NOTHING

    def person(self, with_clause: bool) -> Phrase:
        if with_clause:
            (zh, en), (city_zh, city_en) = self.pick(_PEOPLE), self.pick(_CITIES)
            verb_zh, verb_en = self.pick([("住在", "lives in"), ("来自", "comes from")])
            return f"{verb_zh}{city_zh}的{zh}", f"the {en} who {verb_en} {city_en}"
        kind = self.draw()
        if kind < 0.4:
            return self.pick(_PRONOUNS)
        if kind < 0.7:
            (owner_zh, owner_en), (zh, en) = self.pick(_OWNERS), self.pick(_RELATIONS)
            return owner_zh + zh, f"{owner_en} {en}"
        zh, en = self.pick(_PEOPLE)
        return zh, f"the {en}"

    def thing(self, topic: Topic, definite: bool) -> Phrase:
        noun = self.pick(topic.nouns)
        adjective_zh, adjective_en = self.maybe(0.6, topic.adjectives)
        zh, en = noun.measure + adjective_zh + noun.zh, f"{adjective_en} {noun.en}".strip()
        kind = self.draw()
        if definite or kind < 0.25:
            which_zh, which_en = self.pick(_DEMONSTRATIVES)
            return which_zh + zh, f"{which_en} {en}"
        if kind < 0.55:
            return "一" + zh, f"an {en}" if en[0] in "aeiou" else f"a {en}"
        number_zh, number_en = self.pick(_NUMBERS)
        plural = en[:-1] + "ies" if en.endswith("ry") else en + "s"
        return number_zh + zh, f"{number_en} {plural}"

    def thing_with_clause(self, topic: Topic, main_verb: Verb) -> Phrase:
        noun, (who_zh, who_en) = self.pick(topic.nouns), self.person(with_clause=False)
        verb = self.pick([verb for verb in topic.verbs if verb != main_verb and verb.zh != "吃"])
        return f"{who_zh}{verb.zh}的{noun.zh}", f"the {noun.en} that {who_en} {verb.past}"

    def sentence(self) -> Phrase:
        topic = self.pick(_TOPICS)
        verb = self.pick(topic.verbs)
        past, mood, clause = self.draw() < 0.6, self.draw(), self.draw()
        question, negative = mood < 0.15, mood > 0.85
        who_zh, who_en = self.person(with_clause=clause < 0.15)
        if clause > 0.85:
            what_zh, what_en = self.thing_with_clause(topic, verb)
        else:
            what_zh, what_en = self.thing(topic, definite=question or negative)
        when_zh, when_en = self.maybe(0.65, _PAST if past else _FUTURE)
        where_zh, where_en = self.maybe(0.25 if clause > 0.85 else 0.6, _PLACES)

        if past:
            before, after = ("没有", "") if negative else ("", "了")
        else:
            before, after = "不会" if negative else "会", ""
        zh = f"{when_zh}{who_zh}{before}{where_zh}{verb.zh}{after}{what_zh}"
        auxiliary = "did" if past else "will"
        if question:
            start = f"{auxiliary} {who_en} {verb.base}"
        elif negative:
            start = f"{who_en} {auxiliary} not {verb.base}"
        else:
            start = f"{who_en} {verb.past}" if past else f"{who_en} will {verb.base}"
        en = " ".join(filter(None, [start, what_en, where_en, when_en]))
        en = en[0].upper() + en[1:]
        return (zh + "吗？", en + "?") if question else (zh + "。", en + ".")


@cache
def _splits() -> dict[str, tuple[Phrase, ...]]:
    grammar = _Grammar()
    distinct: dict[Phrase, None] = {}
    while len(distinct) < sum(SIZES.values()):
        distinct[grammar.sentence()] = None
    pairs = iter(distinct)
    return {split: tuple(next(pairs) for _ in range(size)) for split, size in SIZES.items()}


def sentences(split: str) -> tuple[Phrase, ...]:
    """The (Chinese, English) pairs of train, dev or test. No sentence comes twice."""
    return _splits()[split]
