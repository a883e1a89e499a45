import gzip
import hashlib
import io
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from scratchnmt.corpus import downloads
from scratchnmt.corpus.splits import DataSpec, load_corpus, load_split
from scratchnmt.errors import UserError

TATOEBA = DataSpec("tatoeba:cmn")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        body = self.server.files.get(self.path[1:])
        if body is None:
            return self.send_error(404)
        if isinstance(self.server.fault, int):
            return self.send_error(self.server.fault)
        if self.server.fault == "page":
            body = b"<html>Please log in</html>"
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if self.server.fault == "cut" else body)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A publisher on loopback, and an empty cache."""
    files = {name: gzip.compress(f"{name}\n".encode()) for name in downloads.MULTI30K_SHA256}
    hashes = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("cmn.txt", "Hi.\t嗨。\nGo.\t走。\n")
        archive.writestr("_about.txt", "About")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = files | {"cmn-eng.zip": data.getvalue()}
        server.requests, server.fault = 0, None
        for name in ("MULTI30K_URL", "TATOEBA_URL"):
            monkeypatch.setattr(downloads, name, f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(downloads, "MULTI30K_SHA256", hashes)
        monkeypatch.setenv(downloads.CACHE_VARIABLE, str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_tatoeba_is_downloaded_once(server):
    for _ in range(2):
        corpus = load_corpus(TATOEBA, 1)
        assert (corpus.first_pair, corpus.languages) == (("嗨。", "Hi."), ("zh", "en"))
    assert server.requests == 1 and "CC BY" in corpus.credit


def test_multi30k_has_its_official_splits(server):
    corpus = load_corpus(DataSpec("multi30k"), 1)
    assert (corpus.train.source, corpus.dev.target) == (["train.de.gz"], ["val.en.gz"])
    test = load_split(DataSpec("multi30k", "en-de"), "test", 1)
    assert test.source == ["test_2016_flickr.en.gz"] and server.requests == 6


@pytest.mark.parametrize("fault", ["cut", "page"])
@pytest.mark.parametrize("spec", [TATOEBA, DataSpec("multi30k")])
def test_a_bad_download_leaves_nothing_behind(server, tmp_path, spec, fault):
    server.fault = fault
    with pytest.raises(UserError, match="Could not download"):
        load_corpus(spec, 1)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    server.fault = None
    assert load_corpus(spec, 1).train


def test_the_error_says_which_file_to_put_where(server, tmp_path):
    data = server.files.pop("cmn-eng.zip")
    path = tmp_path / "tatoeba" / "cmn-eng.zip"
    with pytest.raises(UserError, match="404") as error:
        load_corpus(TATOEBA, 1)
    assert f"save it as {path}" in str(error.value)
    path.write_bytes(data)
    assert load_corpus(TATOEBA, 1).train and server.requests == 1


@pytest.mark.parametrize("status", [403, 406])
def test_a_host_that_refuses_programs_means_a_browser(server, status):
    server.fault = status
    with pytest.raises(UserError, match=rf"{status}.*browser.*--data cmn-eng\.zip") as error:
        load_corpus(TATOEBA, 1)
    assert "Try again" not in str(error.value)


def test_offline_it_says_so_too(server, tmp_path, monkeypatch):
    with socket.socket() as deaf:  # ours, and not listening
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(downloads, "TATOEBA_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/")
        with pytest.raises(UserError, match="no connection") as error:
            load_corpus(TATOEBA, 1)
    assert f"save it as {tmp_path / 'tatoeba' / 'cmn-eng.zip'}" in str(error.value)


def test_a_code_is_three_letters(server):
    with pytest.raises(UserError, match="tatoeba:cmn"):
        load_corpus(DataSpec("tatoeba:../x"), 1)
    assert server.requests == 0
