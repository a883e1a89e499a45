import csv
import gzip
import io
import zipfile

import pytest

from scratchnmt.corpus.files import single_file
from scratchnmt.corpus.tables import read_table
from scratchnmt.errors import UserError
from scratchnmt.text.lines import MAX_LINE_CHARS

PAIRS = [("你好。", "Hello, Tom."), ("他说好。", 'He said "yes"; I left.'), ("走！", '"Go!" "No."')]
ROWS = "".join(f"{zh}\t{en}\n" for zh, en in PAIRS)
ENGLISH_FIRST = "".join(f"{en}\t{zh}\n" for zh, en in PAIRS)


@pytest.fixture
def read(tmp_path):
    def read(text, name="pairs.tsv", languages=("zh", "en"), columns=None, quoting=None):
        path = tmp_path / name
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        pairs = read_table(single_file(path), languages, columns, None, quoting).pairs
        return list(zip(pairs.source, pairs.target))

    return read


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


@pytest.mark.parametrize("header", [[], [("zh", "en")]])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(("delimiter", "name"), [(",", "a.csv"), (";", "a.csv"), ("\t", "a.tsv")])
def test_a_spreadsheets_quoting_is_undone(read, header, quoting, delimiter, name):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(header + PAIRS)
    assert read(text.getvalue(), name) == PAIRS


def test_a_cell_may_hold_a_line_break(read):
    assert read('好,"One\ntwo"\n走,Go\n', "a.csv") == [("好", "One two"), ("走", "Go")]


def test_a_sentences_quotes_stay(read):
    assert read(ROWS) == PAIRS
    assert read(gzip.compress(ROWS.encode()), "pairs.tsv.gz") == PAIRS


@pytest.mark.parametrize("text", ['好\t"Yes."\n走\tGo.\n', '好\t"Yes.\n走\tGo."\n'])
def test_quotes_that_could_be_either_need_the_flag(read, text):
    with pytest.raises(UserError, match=r"(?s)line 1.*--quoting"):
        read(text)
    assert read(text, quoting="none") == [tuple(line.split("\t")) for line in text.splitlines()]
    assert '"' not in read(text, quoting="csv")[0][1]


@pytest.mark.parametrize("header", ["en\tzh", " English \t中文", "EN\tzh_CN", "target\tsource"])
def test_a_header_chooses_the_columns(read, header):
    assert read(f"{header}\n{ENGLISH_FIRST}") == PAIRS


def test_columns_by_name_or_number(read):
    rows = "".join(f"{i}\t{en}\t{zh}\n" for i, (zh, en) in enumerate(PAIRS))
    assert read("id\tOut\tIn text\n" + rows, columns="in text,out") == PAIRS
    assert read(rows, columns="3,2") == PAIRS
    assert read("id\ten\tzh\n" + rows, columns="3,2") == PAIRS
    for columns in ("a,b", "1,4", "0,1", "1", "2,2"):
        with pytest.raises(UserError, match="--columns"):
            read(rows, columns=columns)


def test_a_header_for_other_languages_is_refused(read):
    with pytest.raises(UserError, match="--pair"):
        read("de\ten\nJa.\tYes.\n")
    assert read("de\ten\nJa.\tYes.\n", languages=None) == [("Ja.", "Yes.")]


def test_titles_and_overlong_rows_are_skipped_and_reported(read, caplog):
    assert read(f"My corpus\n\n{ROWS}\t\n好\t{'x' * MAX_LINE_CHARS}\n") == PAIRS
    assert "line 1 (too few cells)" in caplog.text and "line 7 (overlong" in caplog.text
    assert read("Made on May 1, 2024\nzh,en\n好,Yes\n", "a.csv") == [("好", "Yes")]


def test_a_tatoeba_download_has_english_first(read):
    data = zipped({"cmn.txt": ENGLISH_FIRST, "_about.txt": "About"})
    assert read(data, "cmn-eng.zip") == read(data, "cmn-eng.zip", None) == PAIRS
    assert read(data, "cmn-eng.zip", ("en", "zh")) == [(en, zh) for zh, en in PAIRS]
    assert read(ENGLISH_FIRST, "cmn.txt") == PAIRS
    credited = ENGLISH_FIRST.replace("\n", "\tCC-BY 2.0 (France) Attribution: tatoeba.org #1\n")
    assert read(credited, "renamed.txt") == PAIRS
    with pytest.raises(UserError, match="--pair zh-en"):
        read(data, "cmn-eng.zip", ("de", "en"))


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        ("Hello, Tom.\nGo.\n", "train.en", "--train"),
        ("", "a.csv", "no text"),
        ("<html>", "a.zip", "not a zip"),
        ("PK", "a.xlsx", "damaged"),
        ("a\tb\nc\td\n".encode("utf-16-le"), "a.tsv", "--encoding"),
    ],
)
def test_what_is_no_table_gets_a_message(read, data, name, message):
    with pytest.raises(UserError, match=message):
        read(data, name)


@pytest.mark.parametrize("delimiter", ["\t", ",", ";"])
def test_a_tatoeba_file_is_known_after_a_spreadsheet_saved_it(read, delimiter):
    text = io.StringIO()
    credit = "CC-BY 2.0 (France) Attribution: tatoeba.org #1"
    rows = [(en, zh, credit) for zh, en in PAIRS]
    csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows(rows)
    assert read(text.getvalue(), "pairs.csv") == PAIRS


def test_row_numbers_are_not_taken_for_sentences_in_silence(read, caplog):
    rows = "".join(f"{number}\t{zh}\t{en}\n" for number, (zh, en) in enumerate(PAIRS))
    assert read("id\tzh\ten\n" + rows, languages=None) == PAIRS and not caplog.text
    assert read("no\toriginal\ttranslation\n" + rows) == PAIRS
    assert read("id\tindonesian\ten\n" + rows, languages=("id", "en")) == PAIRS
    for header, languages in ("", ("zh", "en")), ("id\tnote\ten\n", ("id", "en")):
        with pytest.raises(UserError, match="--columns"):
            read(header + rows, languages=languages)
    numerals = "1\tone\n2\ttwo\n3\tthree\n"
    assert read(numerals, languages=None)[0] == ("1", "one")


ENGLISH = ["I like cats.", "I like dogs.", "I eat rice."]
FRENCH = ["J'aime les chats.", "J'aime les chiens.", "Je mange du riz."]
EN_FR = "".join(f"{en},{fr}\n" for en, fr in zip(ENGLISH, FRENCH))


@pytest.mark.parametrize(
    ("header", "languages"),
    [
        ("English,Swahili", ("sw", "en")),
        ("English words/sentences,French words/sentences", ("fr", "en")),
        ("eng_Latn,fra_Latn", ("fr", "en")),
        ("sentence_eng_Latn,sentence_fra_Latn", ("French", "English")),
        ("Source (English),Target (French)", ("fr", "en")),
        ("text_en,text_pt_BR", ("pt-BR", "en")),
        ("pt-PT,Brazilian Portuguese", ("pt-BR", "pt-PT")),
        ("inglés,español", ("spa", "eng")),
        ("enText,frText", ("fr", "en")),
        ("Eng.,Fr.", ("fr", "en")),
        ("English,Tagalog", ("tl", "en")),
        ("es,shp", ("shp", "es")),
        ("Target text,Source text", ("fr", "en")),
    ],
)
def test_a_header_is_known_by_any_name_of_its_languages(read, header, languages):
    assert read(f"{header}\n{EN_FR}", "a.csv", languages) == list(zip(FRENCH, ENGLISH))


def test_languages_beat_a_column_called_source(read):
    text = "source,english_sentence,french_sentence\n" + "".join(
        f"web,{row}\n" for row in EN_FR.splitlines()
    )
    for languages in ("en", "fr"), None:
        assert read(text, "a.csv", languages) == list(zip(ENGLISH, FRENCH))


@pytest.mark.parametrize(
    "header",
    ["sentence1,sentence2", "text,translation", "English,Franglais", "Column 1,Column 2", "0,1"],
)
def test_a_header_that_settles_nothing_is_neither_trained_on_nor_guessed_at(read, header):
    with pytest.raises(UserError, match=r"(?s)I like cats.*--columns"):
        read(f"{header}\n{EN_FR}", "a.csv", ("fr", "en"))
    for columns in {"2,1", ",".join(reversed(header.split(",")))} - {"1,0"}:
        assert read(f"{header}\n{EN_FR}", "a.csv", columns=columns) == list(zip(FRENCH, ENGLISH))


def test_a_column_that_repeats_a_label_is_not_text(read):
    for cells in ["web"] * 3, ["1.06", "1.05", "1.04"], ["s0", "s1", "s2"]:
        with pytest.raises(UserError, match="--columns"):
            read("".join(f"{c},{row}\n" for c, row in zip(cells, EN_FR.splitlines())), "a.csv")


def test_the_tables_source_may_be_the_pairs_target(read):
    backwards = list(zip(FRENCH, ENGLISH))
    assert read(f"source,target\n{EN_FR}", "eng-fra.csv", ("fr", "en")) == backwards
    assert read(f"xx1,xx2\n{EN_FR}", "xx1-xx2.csv", ("xx2", "xx1")) == backwards
    tagged = "src,tgt,src_lang,tgt_lang\n" + EN_FR.replace("\n", ",en,fr\n")
    assert read(tagged, "a.csv", ("fr", "en")) == backwards
    with pytest.raises(UserError, match="--columns"):
        read(tagged + "Oui.,Yes.,fr,en\n", "a.csv", ("fr", "en"))


def test_two_columns_in_one_language_and_three_languages_need_a_choice(read):
    for header, languages in ("pt-PT,pt-BR,en", ("pt", "en")), ("de,fr,en", None):
        with pytest.raises(UserError, match="--columns"):
            read(f"{header}\nOi.,Olá.,Hi.\n", "a.csv", languages)


@pytest.mark.parametrize(
    "row", ["Hi,Salut", "No,Non", "English,Anglais", "text,texte", "English is hard,C'est dur"]
)
def test_a_pair_of_words_is_no_header(read, row):
    assert read(f"{row}\n{EN_FR}", "a.csv", ("en", "fr"))[0] == tuple(row.split(","))


def test_what_might_be_a_header_gets_a_warning(read, caplog):
    read(EN_FR, "a.csv")
    assert not caplog.text
    read(f"noisy,clean\n{EN_FR}", "a.csv")
    assert "if line 1 is a header" in caplog.text


@pytest.mark.parametrize(
    "name",
    [
        "eng-fra.txt",
        "news.en_fr.tsv",
        "English to French.csv",
        "eng_Latn-fra_Latn.tsv",
        "EnglishFrench.tsv",
        "enfr.tsv",
        "corpus.en-fr",
    ],
)
def test_a_files_name_gives_the_order_of_its_columns(read, name):
    assert read(EN_FR, name, ("fr", "en")) == list(zip(FRENCH, ENGLISH))
    assert read(EN_FR, name, ("en", "fr")) == read(EN_FR, name, None) == list(zip(ENGLISH, FRENCH))


def test_an_open_quote_that_swallows_rows_is_reported(read, caplog):
    read('zh,en\n好,"One\ntwo"\n', "a.csv")
    assert not caplog.text
    read('zh,en\n好。,Hi.\n他说。,"I am here.\n猫。,A cat.\n我也是。,So am I."\n', "a.csv")
    assert "lines 3 to 5" in caplog.text


def test_a_damaged_lzma_zip_gets_a_message(read):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("pairs.tsv", ROWS * 50)
    with pytest.raises(UserError, match="damaged"):
        read(data.getvalue()[:50] + b"\xff" * 20 + data.getvalue()[70:], "pairs.zip")
