import pytest

from scratchnmt.errors import UserError
from tests.translators import CASES, same, translated

SRT = """1
00:00:01,000 --> 00:00:03,500
«你好，李明！»

2
00:00:04,000 --> 00:00:06,000
{\\an8}<i>«我明天要去|北京。»</i>
3
00:00:06,500 --> 00:00:09,000
- «多少钱？»
- «250元。»

4
00:00:10,000 --> 00:00:11,000
"""
VTT = """WEBVTT - A title

NOTE This is no cue.

STYLE
::cue(b) { color: red }

opening
00:01.000 --> 00:03.500 align:start position:10%
<v Ann>«Hello <b>you</b> &amp; me»
<v Bo>«It is a long way from here to
the station, is it not?»

"""
SAYS = {
    "他是老师。": "He is a teacher.",
    "我喜欢猫": "I like cats.",
    "（笑）": "(Laughs)",
    "我很忙。": "I'm busy.",
    "他是医生。": "He's a doctor.",
    "我不知道。": "I don't know.",
    "我喜欢猫。": "I like cats.",
}


def plain(text):
    return text.replace("«", "").replace("»", "").replace("|", "\n")


def case(name):
    text = (CASES / name).read_text("utf-8")
    return text, translated(text, name[-3:], lambda line: SAYS.get(line, line))


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_only_the_speech_changes(end):
    source = plain(SRT).replace("\n", end)
    assert translated(source, "srt") == SRT.replace("|", "").replace("\n", end)
    assert translated(source, "srt", same) == source


def test_a_speech_is_read_whole_and_broken_again():
    right = VTT.replace("here to\nthe", "here\nto the")
    assert translated(plain(VTT), "vtt") == right


def test_untidy_subrip_loses_no_speech():
    text = "1\n0:01 -> 0:02\n\n{}\n\n{}\n\ufeff2\n0:03 --> 0:04\n{}\n"
    found = translated(text.format("one", "two", "hi Mr.\nSmith"), "srt")
    assert found == text.format("«one»", "«two»", "«hi Mr. Smith»")


def test_breaks_notes_asides_and_two_languages(caplog):
    cues = [cue.splitlines()[2:] for cue in case("untidy.srt")[1].split("\n\n")]
    assert cues == [
        ["He is a\\Nteacher."],
        ["♪ I like cats ♪"],
        ["(Laughs) I'm busy."],
        ["He is a doctor."],
        ["I don't know."],
    ]
    assert [message[:8] for message in caplog.messages] == ["Line 19:"]


def test_a_line_in_another_language_that_says_something_else_drops_nothing():
    text = "1\n00:00:01,000 --> 00:00:02,000\n{}\nGood night, all.\n"
    found = translated(text.format("他是医生。"), "srt", lambda line: SAYS.get(line, line))
    assert found == text.format("He's a doctor.")


def test_the_times_of_words_go():
    source, found = case("word-times.vtt")
    assert found == source[: source.index("我")] + "I like cats.\n"


def test_only_the_dialogue_of_ass_changes():
    source, found = case("film.ass")
    right = source.replace("我喜欢猫。", "I like cats.").replace(
        "他是\\N老师。", "He is a\\Nteacher."
    )
    assert found == right
    drawing = source.replace("他是\\N老师。", "{\\p1}m 0 0 l 9 9{\\p0}a, b")
    assert "{\\p1}m 0 0 l 9 9{\\p0}«a, b»" in translated(drawing, "ass")


@pytest.mark.parametrize(
    ("form", "right"),
    [("srt", "<\u2060b> -> {\u2060\\i1}"), ("vtt", "&lt;b&gt; --&gt; {\\i1}")],
)
def test_a_translation_cannot_break_the_file(form, right):
    text = "WEBVTT\n\n" * (form == "vtt") + "00:00:01,000 --> 00:00:02,000\nfirst\n"
    assert translated(text, form, lambda _: "<b>\n--> {\\i1}") == text.replace("first", right)
    assert translated(text, form, lambda _: "") == text


@pytest.mark.parametrize("form", ["srt", "ass"])
def test_other_files_are_refused(form):
    assert translated("", form) == ""
    with pytest.raises(UserError, match="not subtitles"):
        translated("Just a line.\n", form)
