"""Tests marked `gpu` are skipped where there is no card. All others are kept from seeing one."""

import shutil
import sys
from functools import cache

import pytest

from scratchnmt.backend import get_device
from scratchnmt.errors import UserError

hiding = pytest.MonkeyPatch()


@cache
def why_no_gpu() -> str | None:
    try:
        get_device("gpu")
    except UserError as error:
        return str(error)
    return None


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """The longest files go first, so that no worker is left alone with one at the end."""
    longest = "test_notebook.py", "test_docs.py", "test_failures.py", "test_resume.py"
    items.sort(key=lambda item: item.path.name not in longest)


def pytest_runtest_setup(item: pytest.Item) -> None:
    hiding.undo()
    reason = why_no_gpu()
    if not item.get_closest_marker("gpu"):  # so that `--device auto` is the CPU on every machine
        hiding.setitem(sys.modules, "cupy", None)
        hiding.setenv("CUDA_VISIBLE_DEVICES", "")  # for subprocesses
    elif reason:
        pytest.skip(reason)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--firefox", action="store_true", help="Open pages in Firefox, not Chromium.")


@pytest.fixture(scope="module")
def browser(request):
    api = pytest.importorskip("playwright.sync_api")
    name = "firefox" if request.config.getoption("firefox") else "chromium"
    if not (program := shutil.which(name)):
        pytest.skip(f"There is no {name} on the PATH.")
    channel = "moz-firefox" if name == "firefox" else None  # Mozilla's build, not Playwright's
    with api.sync_playwright() as playwright:
        yield getattr(playwright, name).launch(executable_path=program, channel=channel)
