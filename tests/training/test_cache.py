"""The encoded corpus is mapped from the run's folder, and spares a resumed run the text."""

import os
import shutil
from unittest.mock import Mock

import numpy as np
import pytest

from scratchnmt.training.data import prepare
from scratchnmt.training.data.cache import read_cache
from tests import runs


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot move a file that is mapped.")
def test_the_ids_are_mapped_and_cannot_be_written():
    ids = read_cache(runs.trained()).train.target.ids
    assert isinstance(ids.base, np.memmap)
    assert not ids.flags.writeable


def test_resuming_reads_the_corpus_only_if_the_cache_is_gone(tmp_path, monkeypatch):
    folder = shutil.copytree(runs.trained(), tmp_path / "model")
    reading = Mock(wraps=prepare.load_corpus)
    monkeypatch.setattr(prepare, "load_corpus", reading)
    runs.train(folder, resume=True, max_steps=26)
    assert (runs.rows(folder)[-1]["step"], reading.call_count) == (26, 0)
    shutil.rmtree(folder / "cache")
    runs.train(folder, resume=True, max_steps=28)
    assert (runs.rows(folder)[-1]["step"], reading.call_count) == (28, 1)
