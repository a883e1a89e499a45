"""A little synthetic prose in English and Chinese, with tokenizers and a model for it."""

import itertools
import tempfile
from functools import cache

import scratchnmt
from scratchnmt.spans.augmentation import with_slots
from scratchnmt.spans.finding import carried, find_spans
from scratchnmt.spans.numbers import Numbers
from scratchnmt.text.pairs import Pairs
from scratchnmt.text.tokenizers import train_tokenizer
from tests.runs import scratch

WHO = [("Tom", "汤姆"), ("Mary", "玛丽"), ("The teacher", "老师"), ("The doctor", "医生")]
DOES = [("has", "有"), ("wants", "想要"), ("doesn't sell", "不卖"), ("sees", "看见")]
MANY = [("two", "两"), ("three", "三"), ("7", "7"), ("25", "25")]
WHAT = [("cats", "猫"), ("dogs", "狗"), ("apples", "苹果"), ("books", "书"), ("pens", "笔")]
MONTHS = {"March": "3月", "April": "四月", "June": "六月", "October": "10月", "December": "十二月"}


@cache
def prose(source="en"):
    rows = [
        (" ".join(en) + ".", "".join(zh) + "。")
        for en, zh in (zip(*words) for words in itertools.product(WHO, DOES, MANY, WHAT))
    ]
    for (who, who_zh), (month, month_zh) in itertools.product(WHO, MONTHS.items()):
        rows.append((f"{who} came in {month}.", f"{who_zh}{month_zh}来了。"))
    for (who, who_zh), (whom, whom_zh) in itertools.product(WHO, WHO[:2]):
        rows.append((f"{who} sees {whom}.", f"{who_zh}看见{whom_zh}。"))
    en, zh = map(list, zip(*rows))
    return Pairs(en, zh) if source == "en" else Pairs(zh, en)


@cache
def tokenizers(source="en", kind="bpe", size=330):
    pairs = prose(source)
    return with_slots(
        train_tokenizer(pairs.source, kind, size),
        train_tokenizer(pairs.target, kind, size, role="target"),
        pairs,
    )


def conventions(source="en"):
    return tokenizers(source)[0].conventions


@cache
def numbers(source="en"):
    return Numbers(source, "en" if source == "zh" else "zh")


def spans(line, known, glossary=None):
    """The line as a model with the conventions `known` reads it."""
    return carried(
        find_spans(line, known, numbers("en" if known.source_spaced else "zh"), glossary)
    )


@cache
def keeper(**changes):
    """A Chinese to English model that keeps spans. Shared by all tests: change a copy."""
    recipe = {
        "pairs": list(zip(prose("zh").source, prose("zh").target)),
        "pair": "zh-en",
        "device": "cpu",
        "embed_size": 32,
        "hidden_size": 32,
        "tokenizer": "word",
        "joint_vocab": False,
        "batch_tokens": 250,
        "dropout": 0.0,
        "embedding_dropout": 0.0,
        "copy_words": 0.0,
        "join_pairs": 0.0,
        "lr": 0.01,
        "max_steps": 250,
        "valid_every": 250,
    }
    return scratchnmt.train(out=tempfile.mkdtemp(dir=scratch().name), **recipe | changes)
