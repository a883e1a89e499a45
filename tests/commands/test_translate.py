import gzip
import os
import re
import shutil
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import scratchnmt
from scratchnmt.text.lines import LINES_AT_A_TIME, MAX_LINE_CHARS
from tests.runs import PROGRAM, command, fluent, refusal, trained

TEXT, TRANSLATED = "eins zwei\n\nfünf null drei\n", "one two\n\nfive zero three\n"
AWKWARD = st.sampled_from([*"\r\t\f\v\0\x1c\x85\u2028\u2029\ufeff\u200b▁ ", "<s>", "</s>", "<pad>"])
LINE = st.lists(AWKWARD | st.characters(codec="utf-8", exclude_characters="\n")).map("".join)
SYMLINK = pytest.param(
    os.symlink, marks=pytest.mark.skipif(os.name == "nt", reason="Links need a privilege there.")
)


def translate(*flags, text=TEXT, model=None):
    result = command("translate", model or fluent(), *flags, text=text)
    assert result.exit_code == 0
    return result.stdout_bytes.decode()


@pytest.mark.parametrize("tokenizer", ["word", "bpe"])
@settings(derandomize=True, database=None, max_examples=30, deadline=None)
@given(st.lists(LINE, max_size=6), st.sampled_from([[], ["--split-sentences"], ["--sample"]]))
@example(["a\rb\rc", "\u2028", "\0", "Eins. Zwei! 三。四"], ["--split-sentences"])
def test_any_text_keeps_its_line_count(tokenizer, lines, flags):
    lines = ["eins", *lines]  # a first line full of CR or NUL is refused
    text = "\ufeff" + "".join(line + "\n" for line in lines)
    out = translate(*flags, text=text.encode(), model=trained(tokenizer=tokenizer, max_steps=1))
    assert out.count("\n") == len(out.splitlines()) == len(lines)
    assert [bool(line) for line in out.splitlines()] == [bool(line.strip()) for line in lines]


def test_every_way_in_gives_the_same_way_out(tmp_path):
    assert translate() == translate("-i", "-", "-o", "-") == TRANSLATED
    assert translate(text=TEXT.replace("\n", "\r\n").strip().encode("utf-16")) == TRANSLATED
    assert translate("--encoding", "latin1", text=TEXT.encode("latin1")) == TRANSLATED
    (tmp_path / "in.gz").write_bytes(gzip.compress(TEXT.encode()))
    assert translate("-i", tmp_path / "in.gz", "-o", tmp_path / "out") == ""
    assert (tmp_path / "out").read_bytes() == TRANSLATED.encode()


def test_a_failure_leaves_the_old_output(tmp_path):
    (tmp_path / "out").write_text("old")
    message = refusal("translate", fluent(), "-o", tmp_path / "out", text=TEXT.encode("latin1"))
    assert "standard input, line 3" in message and "--encoding" in message
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    assert "no folder" in refusal("translate", fluent(), "-o", tmp_path / "a" / "b", text=TEXT)


@pytest.mark.parametrize("link", [None, os.link, SYMLINK])
@pytest.mark.parametrize("name", ["in", "in.gz"])
def test_the_input_is_not_overwritten(tmp_path, link, name):
    source, data = tmp_path / name, gzip.compress(b"eins\n") if "." in name else b"eins\n"
    source.write_bytes(data)
    if link:
        link(source, tmp_path / "alias")
    output = tmp_path / "alias" if link else source
    assert "names the input" in refusal("translate", fluent(), "-i", source, "-o", output)
    assert source.read_bytes() == data


def test_nor_is_the_file_behind_standard_input(tmp_path):
    (path := tmp_path / "in").write_bytes(b"eins\n")
    with path.open() as source:
        words = [*PROGRAM, "translate", fluent(), "-o", path]
        done = subprocess.run(words, stdin=source, capture_output=True)
    assert b"names the input" in done.stderr and path.read_bytes() == b"eins\n"


@pytest.mark.parametrize("named", [True, False])
def test_nor_is_the_translation_appended_to_the_input(tmp_path, named):
    (path := tmp_path / "in").write_bytes(b"eins\n")
    with path.open() as source, path.open("a") as out:
        words = [*PROGRAM, "translate", fluent(), *(["-i", path] if named else [])]
        done = subprocess.run(words, stdin=source, stdout=out, stderr=subprocess.PIPE, timeout=60)
    assert b"sent to the input file" in done.stderr and path.read_bytes() == b"eins\n"


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "source.tokenizer"])
def test_nor_is_a_file_of_the_model(tmp_path, name):
    folder = shutil.copytree(fluent(), tmp_path / "model")
    assert "model's own file" in refusal("translate", folder, "-t", "eins", "-o", folder / name)
    assert (folder / name).read_bytes() == (fluent() / name).read_bytes()


def test_text_may_be_given_as_an_argument():
    assert (
        translate("-t", "eins zwei", "-t", "", "--text", "fünf null drei", text="x") == TRANSLATED
    )
    assert translate("-t", TEXT) == TRANSLATED


def test_utf_16_without_a_mark_is_not_translated_as_noise():
    assert "NUL" in refusal("translate", fluent(), text="eins zwei\n".encode("utf-16le"))


def test_it_answers_line_by_line_and_ends_quietly_on_a_closed_pipe():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    words = [*PROGRAM, "translate", fluent(pair="de-zh")]
    with subprocess.Popen(words, bufsize=0, env=ascii_only, **pipes) as process:
        for line, expected in ("\n", "\n"), ("fünf eins\n", "五一\n"):
            process.stdin.write(line.encode())
            assert process.stdout.readline().decode() == expected
        process.stdout.close()
        process.stdin.write(b"eins\n")
        assert process.stderr.read() == b""


def test_a_huge_line_is_named_and_the_rest_go_on():
    text = "\n" * LINES_AT_A_TIME + "eins " * MAX_LINE_CHARS + "\nzwei drei\n"
    result = command("translate", fluent(), text=text)
    assert result.stdout.splitlines()[LINES_AT_A_TIME + 1 :] == ["two three"]
    assert re.findall(r"ine (\d+)", result.stderr) == [str(LINES_AT_A_TIME + 1)] * 2


def test_n_best_is_in_marians_format():
    rows = [
        line.split(" ||| ") for line in translate("--n-best", 4, "--length-penalty", 1).splitlines()
    ]
    assert [row[0] for row in rows] == list("000012222")
    assert rows[4] == ["1", "", "F0= 0.000000", "0.000000"]
    texts, totals, scores = ([row[column] for row in rows[:4]] for column in (1, 2, 3))
    totals, scores = [float(t.removeprefix("F0= ")) for t in totals], list(map(float, scores))
    assert texts[0] == "one two" and len(set(texts)) == 4 and scores == sorted(scores, reverse=True)
    assert totals == pytest.approx(
        scratchnmt.load(fluent()).score(["eins zwei"] * 4, texts), abs=1e-4
    )
    assert scores == pytest.approx(
        [t / (len(s.split()) + 1) for t, s in zip(totals, texts)], abs=1e-5
    )


def test_ids_count_on_from_one_block_of_input_to_the_next():
    out = translate("--n-best", 1, text="\n" * LINES_AT_A_TIME + "eins zwei\n")
    assert out.splitlines()[-1].startswith(f"{LINES_AT_A_TIME} ||| one two ||| ")


def test_alignments_give_each_target_piece_its_source():
    lines = translate("--alignments").splitlines()
    assert lines[1] == "" and lines[2].startswith("five zero three ||| ")
    links = [tuple(map(int, link.split("-"))) for link in lines[2].split(" ||| ")[1].split()]
    translator = scratchnmt.load(fluent())
    (found,) = translator.search(["fünf null drei"], translator.settings(), [1])
    assert links == sorted(zip(translator.align(found)[0], range(3))) and max(links)[0] < 3
    with_scores = translate("--alignments", "--n-best", 1).splitlines()[2].split(" ||| ")
    assert len(with_scores) == 5 and with_scores[4] == lines[2].split(" ||| ")[1]


def test_flags_reach_the_search():
    assert translate("--no-repeat-ngram", 1, text="eins eins eins\n").split().count("one") == 1
    assert translate("--max-length", 1) == "one\n\nfive\n"
    assert translate(fluent(), "--beam-size", 1, "--batch-size", 1) == TRANSLATED
    assert translate("--sample", "--temperature", 0.01, "--top-p", 0.9) == TRANSLATED
    bold = [translate("--sample", "--temperature", 9, "--seed", seed) for seed in (1, 1, 2)]
    assert bold[0] == bold[1] != bold[2]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--beam-size", 10**6], "256"),
        (["--n-best", 0], "--n-best is a whole number"),
        (["--max-length", -1], "--max-length"),
        (["--alignments"], "no attention"),
        (["--split-sentences", "--n-best", 2], "does not go with"),
        (["-t", "eins", "-i", "file"], "not both"),
        (["-i", "missing"], "no file missing"),
        (["--encoding", "klingon"], "not known"),
    ],
)
def test_a_mistake_gets_a_line(flags, message):
    assert message in refusal("translate", trained(arch="plain"), *flags, text=TEXT)


def test_an_input_that_is_repeated_or_empty_is_refused():
    assert "more than once" in refusal("translate", trained(), "-i", "a", "-i", "b")
    assert "empty" in refusal("translate", trained(), "-i", "")
    assert "more than once" in refusal("evaluate", trained(), *["--test", "a", "b"] * 2)
