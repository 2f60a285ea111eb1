"""A pytest plugin that skips the tests that hit a Wine defect or need a missing program."""

import shutil
import sys

import pytest

from toolcrib_shared.testing import external_tools

_WINE_DEFECTS = dict.fromkeys(
    ("test_move_can_change_only_the_case", "test_folder_move_resolves_its_arguments[a/-a-a/x.md]"),
    "Wine 8 ignores a case-only rename",
)


def pytest_configure():
    def skip_installation(specs, install):
        pytest.skip(f"needs Windows builds of {', '.join(specs)}")

    def skip_git(event, arguments):
        if event == "subprocess.Popen" and arguments[1].startswith("git "):
            pytest.skip("needs Git for Windows")

    external_tools._install_once = skip_installation
    if not shutil.which("git"):
        sys.addaudithook(skip_git)


def pytest_runtest_setup(item):
    if reason := _WINE_DEFECTS.get(item.name):
        pytest.skip(reason)


def pytest_ignore_collect(collection_path):
    # These need NumPy, which wine_workarounds.py disables.
    return True if collection_path.name in ("test_charts.py", "test_semantic.py") else None
