import pytest

from scratchnmt.corpus.languages import is_language, language_code, parse_pair, warn_if_swapped
from scratchnmt.corpus.splits import DataSpec, Pairs, load_corpus
from scratchnmt.errors import UserError


def test_codes_and_names():
    names = ["pt-BR", "eng_Latn", "Swahili", "cmn", "zh_CN", "汉语", "ger", "aym", "shp", "Elvish"]
    codes = ["pt", "en", "sw", "zh", "zh", "zh", "de", "ay", "shp", "elvish"]
    assert list(map(language_code, names)) == codes
    assert not any(map(is_language, ["src", "tgt", "txt", "source", "target", "und", "", "\0"]))


@pytest.mark.parametrize(
    "languages",
    [("en", "pt-BR"), ("pt-BR", "en"), ("zh-Hant", "es-419"), ("eng_Latn", "fr"), ("src", "tgt")],
)
def test_a_pair_is_cut_between_its_languages(languages):
    assert parse_pair("-".join(languages)) == languages


@pytest.mark.parametrize("pair", ["en", "en-", "a-b-c", "en fr", "en-de-fr"])
def test_what_is_no_pair(pair):
    with pytest.raises(UserError, match="not two languages"):
        parse_pair(pair)


def test_files_are_found_by_any_name_of_their_language(tmp_path):
    for suffix in "aym", "pt-BR", "pt-PT":
        (tmp_path / f"train.{suffix}").write_text(suffix)
    for pair in "aym-pt-BR", "ay-pt_br", "Aymara-por_BR":
        assert load_corpus(DataSpec(str(tmp_path), pair), 1).train == Pairs(["aym"], ["pt-BR"])
    with pytest.raises(UserError, match="could be meant"):
        load_corpus(DataSpec(str(tmp_path), "ay-pt"), 1)


@pytest.mark.parametrize(("code", "text"), [("ru", "Привет"), ("th", "แมว"), ("ja", "猫です")])
def test_scripts_show_swapped_sides(caplog, code, text):
    warn_if_swapped("a", Pairs([text], ["Hello"]), (code, "en"))
    assert not caplog.text
    warn_if_swapped("a", Pairs(["Hello"], [text]), (code, "en"))
    assert "other side" in caplog.text
