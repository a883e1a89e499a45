import gzip
import json
import sys
import zipfile

import pytest

from scratchnmt.corpus.reading import read_split
from scratchnmt.corpus.splits import DataSpec, Pairs, load_corpus
from scratchnmt.errors import UserError

ENGLISH, FRENCH = ["I like cats.", '"Go!"', "3"], ["J'aime les chats.", "« Va ! »", "trois"]
ROWS = [{"en": en, "fr": fr} for en, fr in zip(ENGLISH, FRENCH)]
DIALOGUES = ROWS[:2], ROWS[2:]
FR_EN = Pairs(FRENCH, ENGLISH)


def read(path, pair="fr-en", **flags):
    (table,) = read_split(DataSpec(str(path), pair, **flags), "train")
    return table


def written(path, text, encoding="utf-8"):
    path.write_text(text, encoding)
    return path


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def tmx(*units, doctype=""):
    body = "\n".join(
        f'<tu><prop type="x">no</prop><tuv xml:lang="FR-fr"><seg>{fr}</seg></tuv>'
        f'<tuv xml:lang="en"><seg>{en}</seg></tuv></tu>'
        for fr, en in units
    )
    return f'{doctype}<tmx version="1.4"><header srclang="en"/><body>\n{body}\n</body></tmx>'


@pytest.mark.parametrize(
    "text",
    [
        json_lines(ROWS),
        json_lines({"id": i, "translation": row} for i, row in enumerate(ROWS)),
        json_lines({"source": row["fr"], "target": row["en"]} for row in ROWS),
        json_lines({"english_text": row["en"], "French": row["fr"]} for row in ROWS),
        json_lines(FR_EN.rows()),
        json.dumps(ROWS, indent=1),
        json.dumps([{"translation": row} for row in ROWS]),
        json.dumps([{"title_en": "A", "title_fr": "B", "talk": part} for part in DIALOGUES]),
        json_lines({"en": "A", "fr": "B", "scenes": [{"turns": part}]} for part in DIALOGUES),
        json_lines({key: [row[key] for row in part] for key in ROWS[0]} for part in DIALOGUES),
        json_lines(row | {"terms": [{"en": "a", "fr": "b"}], "links": [[0, 1]]} for row in ROWS),
        json.dumps({"version": 1, "data": ROWS}, indent=1),
        json.dumps({"version": 1, "data": list(FR_EN.rows())}),
        json.dumps({"train": ROWS, "test": [{"en": "Secret.", "fr": "Secret."}]}),
        json.dumps(dict(zip("ab", DIALOGUES))),
        json.dumps(DIALOGUES),
        json.dumps({"en": dict(enumerate(ENGLISH)), "fr": dict(enumerate(FRENCH))}),
        "".join(json.dumps(row, indent=1) for row in ROWS),
    ],
)
def test_json(tmp_path, text):
    assert read(written(tmp_path / "a.json", text)).pairs == FR_EN


def test_json_fields_by_name_and_faults_by_line(tmp_path):
    path = written(
        tmp_path / "a.jsonl", '\n{"q": {"a": "x\\ud800"}, "r": "y"}\n{"r": null}\n{"r": NaN}\n'
    )
    with pytest.raises(UserError, match=r"(?s)q\.a \| r.*--columns"):
        read(path)
    table = read(path, columns="r,q.a")
    assert (table.pairs, list(table.lines)) == (Pairs(["y"], ["x?"]), [2])
    with pytest.raises(UserError, match="line 4: not valid JSON"):
        read(written(path, json_lines(ROWS) + '{"en": "cut'))


def test_lists_of_unequal_length_are_no_pairs(tmp_path):
    with pytest.raises(UserError, match="lists fr and en differ in length"):
        read(written(tmp_path / "a.json", json.dumps({"en": ENGLISH, "fr": FRENCH[1:]})))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    ("segment", "text"),
    [
        ('lid<ph type="lb">&lt;br/&gt;</ph>and', "lid and"),
        ('lid.<ph x="1"/><ph x="2"/>And <ph>{0}</ph>so<ph/>, on', "lid. And so, on"),
        ("lid<ept>&lt;/li&gt;</ept><bpt>&lt;li&gt;</bpt>and", "lid and"),
        ('<bpt>&lt;a class="p"&gt;</bpt>L<ept>&lt;/a&gt;</ept>id<ph>&amp;shy;</ph>ded', "Lidded"),
        ('盖子<ph type="lb"/>等待', "盖子等待"),
        (
            "lid&#xB;and&#12;so\x0bon e&#x1E;mail un&#31;til &#x41;&#49;",
            "lid and so on e-mail until A1",
        ),
        ("a&#x0B;" * 9000 + "b", "a " * 9000 + "b"),
    ],
    ids=range(7),
)
def test_tmx_keeps_words_apart_and_whole(tmp_path, segment, text, encoding):
    assert read(written(tmp_path / "a.tmx", tmx((segment, "x")), encoding)).pairs.source == [text]


@pytest.mark.parametrize(
    ("header", "pair"),
    [("Id,ind,eng", "id-en"), ("No.,Norwegian,English", "no-en"), ("ID,id,en", "id-en")],
)
def test_a_column_of_row_numbers_is_no_language(tmp_path, header, pair):
    path = written(tmp_path / "a.csv", f"{header}\n1,Satu dua.,One two.\n2,Tiga,Three.\n")
    assert read(path, pair).pairs == Pairs(["Satu dua.", "Tiga"], ["One two.", "Three."])


@pytest.mark.parametrize(
    ("codes", "pairs"),
    [
        ("ze_en-ze_zh", ["en-zh"]),
        ("en-zhs", ["en-zh"]),
        ("en-sr@latin", ["en-sr", "en-sr-Latn"]),
        ("sr-sr@latin", []),
        ("en-x9_odd", []),
    ],
)
def test_the_codes_that_opus_has_of_its_own(tmp_path, codes, pairs):
    with zipfile.ZipFile(path := tmp_path / f"{codes}.txt.zip", "w") as archive:
        for suffix, lines in zip([*codes.split("-"), "ids"], [FRENCH, ENGLISH, []]):
            archive.writestr(f"Mini.{codes}.{suffix}", "\n".join(lines))
    assert all(read(path, pair).pairs == FR_EN for pair in [codes, *pairs])


def test_tmx(tmp_path):
    path = written(tmp_path / "a.tmx", tmx(*FR_EN.rows()), "utf-16")
    assert (read(path).pairs, list(read(path).lines)) == (FR_EN, [2, 3, 4])
    assert (read(path, None).pairs.source, read(path, None).languages) == (ENGLISH, ("en", "fr"))
    (zipped := tmp_path / "a.tmx.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert read(zipped).pairs == FR_EN
    with pytest.raises(UserError, match="not valid XML"):
        read(written(path, tmx(*FR_EN.rows())[:-20]))


def test_tmx_units_may_tag_one_language_in_several_ways(tmp_path):
    mixed = tmx(*FR_EN.rows()).replace('lang="en">', 'lang="en-GB">', 1).replace("FR-fr", "fr", 2)
    assert read(written(tmp_path / "a.tmx", mixed)).pairs == FR_EN


def test_tmx_markup_is_not_text(tmp_path):
    marked = "<bpt>&lt;b&gt;</bpt>A<ept>&lt;/b&gt;</ept> &amp; <hi>B</hi><!-- C -->"
    assert read(written(tmp_path / "a.tmx", tmx((marked, "x")))).pairs.source == ["A & B"]


def test_tmx_expands_nothing_and_reads_no_other_file(tmp_path):
    secret, path = written(tmp_path / "secret", "SECRET"), tmp_path / "a.tmx"
    broken = written(tmp_path / "tmx14.dtd", "<!this would be an error if it were read")
    external = f'<!DOCTYPE tmx SYSTEM "{broken.as_uri()}">'
    assert read(written(path, tmx(*FR_EN.rows(), doctype=external))).pairs == FR_EN
    for entity in '"SECRET"', f'SYSTEM "{secret.as_uri()}"':
        doctype = f"<!DOCTYPE tmx [<!ENTITY e {entity}>]>"
        with pytest.raises(UserError, match="line 2: an XML entity is never expanded"):
            read(written(path, tmx(("&e;", "x"), doctype=doctype)))


def test_parquet_in_shards(tmp_path):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    names = "train-00000-of-00002", "train-00001-of-00002", "validation-00000-of-00001"
    for name, row in zip(names, ROWS):
        table = arrow.Table.from_pylist([{"translation": row}])
        parquet.write_table(table, tmp_path / f"{name}.parquet")
    corpus = load_corpus(DataSpec(str(tmp_path), "fr-en"), 1)
    assert corpus.train + corpus.dev == FR_EN and len(corpus.dev) == 1
    with pytest.raises(UserError, match="not Parquet"):
        read(written(tmp_path / "a.parquet", "text"))


def test_a_workbook(tmp_path, caplog):
    pytest.importorskip("python_calamine")
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [], ["My corpus"], ["English", "French"], *zip([*ENGLISH[:2], 3], FRENCH):
        book.active.append(row)
    book.create_sheet("Empty")
    book.create_sheet("Notes", 0).append(["A note", "by the author"])
    book.save(tmp_path / "a.xlsx")
    table = read(tmp_path / "a.xlsx")
    assert (table.pairs, list(table.lines)) == (FR_EN, [4, 5, 6])
    assert "of its 2 tables" in caplog.text


def test_a_missing_reader_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(UserError, match=r"\[tables\]"):
        read(written(tmp_path / "a.xlsx", ""))


def test_a_zip_from_opus(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "en-fr.txt.zip", "w") as archive:
        for name in "README", "LICENSE", "Mini.en-fr.xml", "Mini.en-fr.ids":
            archive.writestr(name, "\n")
        archive.writestr("Mini.en-fr.en", "\n".join(ENGLISH))
        archive.writestr("Mini.en-fr.fr", "\n".join(FRENCH))
    assert read(path).pairs == FR_EN
    with pytest.raises(UserError, match="--pair fr-en"):
        read(path, None)


def test_a_row_that_a_stray_comma_has_moved_along_is_no_pair(tmp_path):
    text = "fr,en\nOui.,Yes.\nOui, merci.,Yes thanks.\nNon.,No.,\nBon.,Good.\n"
    table = read(written(tmp_path / "a.csv", text))
    assert (table.pairs.target, table.skipped.total()) == (["Yes.", "No.", "Good."], 1)
