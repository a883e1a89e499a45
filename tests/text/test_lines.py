import gzip
import io
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scratchnmt.errors import UserError
from scratchnmt.text.lines import LINES_AT_A_TIME, MAX_LINE_CHARS, read_available, read_lines

LINES = ["你好。", "", "a\tb\u2028c\x85d\x0ce\rf", "last"]
TEXT = "\n".join(LINES) + "\n"


class Pipe:
    """Gives one block for each read."""

    def __init__(self, blocks):
        self.blocks = iter(blocks)

    def read(self, size):
        return next(self.blocks, b"")


def read(stream, encoding=None):
    return [line for lines in read_available(stream, "input", encoding) for line in lines]


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT[:-1].encode(),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        ("\ufeff" + TEXT).encode("utf-16-be"),
    ],
)
def test_every_way_of_saving_reads_alike(data, tmp_path):
    assert read(Pipe(bytes([byte]) for byte in data)) == LINES
    (tmp_path / "a.gz").write_bytes(gzip.compress(data))
    assert list(read_lines(tmp_path / "a.gz")) == LINES


@settings(derandomize=True, database=None, max_examples=100, deadline=None)
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\n"))), st.integers(1, 9))
def test_any_text_keeps_its_line_count(lines, step):
    lines = ["first", *lines]
    data = "".join(line + "\n" for line in lines).encode()
    assert len(read(Pipe(data[i : i + step] for i in range(0, len(data), step)))) == len(lines)


@pytest.mark.parametrize("line", ["", "a", "你好"])
def test_a_line_is_given_before_the_next_is_asked_for(line):
    def blocks():
        yield line.encode() + b"\n"
        pytest.fail("read on while holding a whole line")

    assert next(read_available(Pipe(blocks()), "input")) == [line]


def test_a_file_comes_in_large_chunks():
    chunks = read_available(io.BytesIO(b"a\n" * (LINES_AT_A_TIME + 1)), "input")
    assert [len(lines) for lines in chunks] == [LINES_AT_A_TIME, 1]


def test_an_endless_line_is_cut_in_bounded_memory(caplog):
    tracemalloc.start()
    lines = read(Pipe([b"first\n", *[b"x" * 200_000] * 100, b"\nthird\n"]))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert lines == ["first", "x" * MAX_LINE_CHARS, "third"]
    assert peak < 3_000_000
    assert len(caplog.messages) == 1 and "input, line 2" in caplog.text


def test_another_encoding_needs_the_flag():
    data = "one\ntwo\n你好\n".encode("gbk")
    assert read(io.BytesIO(data), "gbk") == ["one", "two", "你好"]
    with pytest.raises(UserError, match=r"input, line 3.*--encoding"):
        read(Pipe([data[:4], data[4:]]))
    with pytest.raises(UserError, match="not known"):
        read(io.BytesIO(data), "klingon")


def test_cr_alone_is_named_but_a_stray_one_is_text():
    for data in b"one\rtwo\r", b"one\rtwo\rthree\r\n", b"one\rtwo\rthree\n":
        with pytest.raises(UserError, match="CR"):
            read(io.BytesIO(data))
    assert read(io.BytesIO(b"one\rtwo")) == read(io.BytesIO(b"one\rtwo\n")) == ["one\rtwo"]
    assert read(io.BytesIO(b"one\r\r\n")) == ["one\r"]


@pytest.mark.parametrize("encoding", ["utf-16le", "utf-16be"])
@pytest.mark.parametrize("text", ["one two", "one two\nthree\n"])
def test_utf_16_without_a_mark_is_named(encoding, text):
    with pytest.raises(UserError, match=r"NUL.*utf-16le"):
        read(io.BytesIO(text.encode(encoding)))
    assert read(io.BytesIO(text.encode(encoding)), encoding) == text.splitlines()


def test_unreadable_files_get_a_message(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(TEXT.encode())[:-9])
    (tmp_path / "plain.gz").write_bytes(b"not gzip")
    for name in ("cut.gz", "plain.gz", "missing", "."):
        with pytest.raises(UserError):
            list(read_lines(tmp_path / name))
