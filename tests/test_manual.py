"""The demo and the manual's links."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from toolcrib_shared.testing import Wire

ROOT = Path(__file__).parent.parent
PAGE_GLOBS = ("*.md", "docs/*.md", "benchmarks/*.md", "servers/*/README.md")
PAGES = sorted(page for glob in PAGE_GLOBS for page in ROOT.glob(glob))


def test_demo_runs_on_copies_and_prints_a_working_entry():
    def read_examples():
        return {p: p.read_bytes() for p in (ROOT / "examples").rglob("*") if p.is_file()}

    before = read_examples()
    output = subprocess.check_output([sys.executable, ROOT / "scripts" / "demo.py"], text=True)
    assert read_examples() == before
    assert "Committed on fix-total" in output and "Ideas/Busy beavers.md" in output
    assert len(re.findall("Error: ", output)) == 2
    assert "Not to be shared" not in output and "Birthday" not in output
    entries = json.loads(re.search(r"^\{$.*^\}$", output, re.S | re.M)[0])["mcpServers"]
    for entry in entries.values():
        with Wire([entry["command"], *entry["args"]]) as wire:
            assert wire.request("tools/list")["result"]["tools"]


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_relative_links_resolve(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"
