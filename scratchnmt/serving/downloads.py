"""Translated files, kept in memory until their clients fetch them."""

import secrets
import threading
import time
from typing import NamedTuple

from werkzeug.exceptions import NotFound

KEPT_SECONDS = 600
MOST_FILES = 128


class Download(NamedTuple):
    name: str
    content: bytes
    made: float


class Downloads:
    def __init__(self) -> None:
        self.files: dict[str, Download] = {}
        self.lock = threading.Lock()

    def add(self, name: str, content: bytes) -> str:
        """Returns the key to the file, which nobody else can guess."""
        key = secrets.token_hex(16)
        with self.lock:
            self.files[key] = Download(name, content, time.monotonic())
            self.files = dict(list(self.files.items())[-MOST_FILES:])
        return key

    def forget_old(self) -> None:
        with self.lock:
            oldest = time.monotonic() - KEPT_SECONDS
            self.files = {key: file for key, file in self.files.items() if file.made > oldest}

    def get(self, key: str) -> Download:
        if found := self.files.get(key):
            return found
        raise NotFound(f"A file is kept for {KEPT_SECONDS // 60} minutes. Translate it again.")
