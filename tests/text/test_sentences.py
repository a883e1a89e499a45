import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scratchnmt.spans import sentences
from scratchnmt.spans.sentences import split_sentences
from scratchnmt.text.sentences import is_chinese, join_sentences


@pytest.mark.parametrize(
    "marked",
    [
        "你好。|他说：“走吧！”|真的吗？！|好",
        "他说：“你好。|我来了。”|然后走了。",
        'He said, "I came. |I saw. |I left."',
        "\udcff好。|好",
        '好。|"走吧。"|他走了。',
        "你好!|价格是3.5元。",
        'Hi! |Dr. J. Smith paid $3.50, e.g. in cash. |"Why?" she asked. |So did I. |The end',
        "1. Das ist z. B. gut. |Wirklich?",
    ],
)
def test_paragraphs_split_at_the_bars_and_join_again(marked):
    text = marked.replace("|", "")
    parts = [part.strip() for part in marked.split("|")]
    assert split_sentences(text) == parts
    assert join_sentences(parts) == text


@settings(derandomize=True, database=None, max_examples=100, deadline=None)
@given(st.text('aA1 .!?。"”好\t'))
def test_splitting_loses_only_spaces(text):
    parts = split_sentences(text)
    assert all(parts) and "".join("".join(parts).split()) == "".join(text.split())


def test_chinese_is_told_from_other_text():
    assert is_chinese(["Tom喜欢Mary。", "你好。"])
    assert not is_chinese(["The word 好 means good."]) and not is_chinese([])


@pytest.mark.parametrize(
    ("language", "marked"),
    [
        ("ur", "میں تھکا ہوں۔ |میں گھر جاؤں گا۔"),
        ("am", "ደክሞኛል። |ወደ ቤት እሄዳለሁ።"),
        ("hy", "Ես հոգնած եմ։ |Ես տուն եմ գնում։"),
        ("km", "ខ្ញុំហត់។ |ខ្ញុំទៅផ្ទះ។"),
        ("my", "ကျွန်တော် ပင်ပန်းတယ်။ |အိမ်ပြန်မယ်။"),
        ("ka", "მე დავიღალე. |სახლში მივდივარ."),
        ("de", "Er kam am 3. Mai an."),
        ("zh", "Er kam am 3. Mai an. |I am 3. |So there."),
        ("fr", "« Viens ici ! » dit-il."),
        ("en", "See https://example.org/x?y=1.Z now. |<b>Hi.</b> |<i>Go!</i>"),
    ],
)
def test_the_worlds_stops(language, marked):
    assert split_sentences(marked.replace("|", ""), language) == marked.split(" |")


def test_a_long_line_is_split_a_window_at_a_time(monkeypatch):
    """Its time would otherwise grow with the square of its length."""
    seen, whole = [], sentences._boundaries
    monkeypatch.setattr(sentences, "_boundaries", lambda t, n: seen.append(len(t)) or whole(t, n))
    parts = [f'He said, "Take {n} of them, Dr. Smith."' for n in range(300)]
    assert split_sentences(" ".join(parts)) == parts
    assert max(seen) <= 2 * sentences.WINDOW + sentences.MARGIN
