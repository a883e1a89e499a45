import io

import pytest

from scratchnmt.documents import subtitles
from scratchnmt.documents.html import translate_html
from scratchnmt.documents.subtitles import read_subtitles, translate_subtitles
from scratchnmt.errors import UserError

SRT = """1
00:00:01,000 --> 00:00:03,500
你好，李明！

2
00:00:04,000 --> 00:00:06,000
{\\an8}<i>我明天要去
北京。</i>
3
00:00:06,500 --> 00:00:09,000
- 多少钱？
- 250元。

4
00:00:10,000 --> 00:00:11,000
1987"""
VTT = """WEBVTT - A title

NOTE This is no cue.

STYLE
::cue(b) { color: red }

opening
00:01.000 --> 00:03.500 align:start position:10%
<v Ann>Hello <b>there</b>
<v Bo>It is a long way from here to
the station, is it not?

"""


def bracketed(texts, numbers):
    return [f"[{text}]" for text in texts]


def translated(text, keeps_tags, translate=bracketed):
    lines = read_subtitles(io.BytesIO(text.encode()), "film", None)
    return translate_subtitles(lines, translate, keeps_tags)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_only_the_speech_changes(end):
    right = SRT.replace("你好，李明！", "[你好，李明！]").replace(
        "我明天要去\n北京。", "[我明天要去北京。]"
    )
    right = right.replace("多少钱？", "[多少钱？]").replace("250元。", "[250元。]")
    assert translated(SRT.replace("\n", end), False) == right.replace("\n", end)


def test_a_model_that_keeps_tags_reads_each_speech_whole():
    head = VTT[: VTT.index("<v Ann>")]
    wrapped = "[<v Bo>It is a long way from\nhere to the station, is it not?]\n\n"
    assert translated(VTT, True) == head + "[<v Ann>Hello <b>there</b>]\n" + wrapped
    assert translated(VTT, False).startswith(head + "<v Ann>[Hello] <b>[there]</b>\n<v Bo>[It is")


def test_untidy_subrip_loses_no_speech():
    text = "1\n0:01 -> 0:02\n\n{}\n\n{}\n\ufeff2\n0:03 --> 0:04\n{}\n"
    found = translated(text.format("one", "two", "hi Mr.\nSmith"), True)
    assert found == text.format("[one]", "[two]", "[hi Mr. Smith]")


def test_a_translation_cannot_break_the_file():
    text = "1\n00:00:01,000 --> 00:00:02,000\nfirst\n\n2\n00:00:03,000 --> 00:00:04,000\nsecond\n"
    found = translated(text, True, lambda texts, numbers: ["", f"{numbers} --> 2"])
    assert found == text.replace("second", "[3, 7] -> 2")


def test_other_files_are_refused(monkeypatch):
    assert translated("", True) == ""
    with pytest.raises(UserError, match="not subtitles"):
        translated("Just a line.\n", True)
    monkeypatch.setattr(subtitles, "MOST_CHARS", 50)
    with pytest.raises(UserError, match="over 50 characters"):
        translated(SRT, True)


def test_html_keeps_its_structure():
    page = (
        '<h1>Tom&#39;s</h1>\n<p>A <a href="?a&copy=1">long\n way</a> &lt;</p><pre>x</pre><!-- y -->'
    )
    (whole,), (cut,) = (translate_html([page], bracketed, keeps) for keeps in (True, False))
    end = "</p><pre>x</pre><!-- y -->"
    assert whole == '<h1>[Tom\'s]</h1>\n<p>[A <a href="?a&copy=1">long way</a> &lt;]' + end
    assert cut == '<h1>[Tom\'s]</h1>\n<p>[A] <a href="?a&copy=1">[long way]</a> [&lt;]' + end


def test_html_that_is_not_to_be_translated():
    page = '<?xml a?><script src="a"/>{}<p translate="no">Ann</p><code-block>{}</code-block>'
    texts = "one", "&#" + "9" * 5000 + ";"
    assert translate_html([page.format(*texts)], bracketed, True) == [
        page.format(*bracketed(texts, []))
    ]
