from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolcrib_git.read.log import to_git_date
from toolcrib_shared import ToolError

from .temp_repository import TempRepository


def build_date_env(day):
    return dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{day}T12:00:00")


@pytest.fixture
def subjects(root, host):
    repo = TempRepository.create(root / "history")
    repo.commit("Start", {"a.py": "one\ntwo\nthree\nfour\n"}, **build_date_env("2024-01-10"))
    repo.commit(
        "Fix [parser]\n\nThe body.\n:100644 not a file",
        {"a.py": "one\nretry()\nthree\nfour\n"},
        GIT_AUTHOR_NAME="Contributor",
        **build_date_env("2024-01-15"),
    )
    repo.git("mv", "a.py", "b.py")
    repo.commit("Rename, on a slow clock", **build_date_env("2023-12-01"))
    repo.commit("Document", {"README": "read\n"}, **build_date_env("2024-02-01"))

    def list_subjects(**filters):
        lines = host.call("git_log", **filters).splitlines()
        return [line.split()[-1] for line in lines if not line.startswith(" ")]

    return list_subjects


def test_log_filters_select_matching_commits(subjects):
    assert subjects(author="contrib") == subjects(message="[PARSER]") == ["[parser]"]
    assert subjects(changed_text="retry(") == ["[parser]"]
    assert subjects(paths=["b.py"]) == ["clock", "[parser]", "Start"]
    assert subjects(paths=["b.py"], author="Contributor") == ["[parser]"]
    assert subjects(paths=["b.py"], changed_text="retry") == ["[parser]"]
    assert subjects(paths=["a.py"], max_count=1) == ["clock", "skip=1.]"]
    assert subjects(paths=["b.py"], start_line=2, end_line=2) == ["[parser]", "Start"]
    assert subjects(paths=["b.py"], start_line=3) == ["Start"]
    assert subjects(revision="HEAD~1..HEAD") == ["Document"]
    assert subjects(author="nobody") == ["matches."]


def test_log_dates_cover_whole_days_despite_clock_skew(subjects, host):
    assert subjects(start_timestamp="2024-01-15", end_timestamp="Jan 15, 2024") == ["[parser]"]
    assert subjects(start_timestamp="2024-01-15T12:00:01") == ["Document"]
    assert subjects(start_timestamp="1960-01-01", end_timestamp="2500-01-01") == subjects()
    assert subjects(start_timestamp="2 weeks ago") == ["matches."]
    assert "start_timestamp must be a date" in host.refusal("git_log", start_timestamp="not a date")


def test_log_full_adds_bodies_and_files(subjects, host):
    lines = host.call("git_log", revision="HEAD~3..HEAD~1", full=True).splitlines()
    assert lines[1] == "  R a.py -> b.py"
    assert lines[2].endswith(" 2024-01-15 Contributor: Fix [parser]")
    assert lines[3:] == ["  The body.", "  :100644 not a file", "  M a.py"]


def test_log_of_all_branches_and_reflog_list_other_branches(repo, host):
    repo.git("switch", "-qc", "side")
    repo.commit("Elsewhere")
    repo.git("switch", "-q", "main")
    assert "Elsewhere" in host.call("git_log", revision="*")
    assert "commit: Elsewhere" in host.call("git_reflog").splitlines()[1]


@pytest.mark.parametrize(
    "value",
    [
        *("2024-01-15T14:30:25Z", "2024-01-15 16:30:25 +0200", "2024-01-15 14:30:25 UTC"),
        *("Mon Jan 15 15:30:25 2024 +0100", "Mon, 15 Jan 2024 14:30:25 +0000", "@1705329025"),
    ],
)
def test_date_formats_give_the_same_timestamp(value):
    assert to_git_date(value, "start_timestamp") == "@1705329025 +0000"


@pytest.mark.parametrize("value", ["01/02/2024", "2024-13-01", "2 fortnights ago", "202411", " "])
def test_ambiguous_dates_are_rejected(value):
    with pytest.raises(ToolError, match="start_timestamp must be a date"):
        to_git_date(value, "start_timestamp")


@settings(derandomize=True, database=None, deadline=None)
@given(st.datetimes(datetime(1971, 1, 1), datetime(2099, 1, 1), timezones=st.just(UTC)))
def test_iso_timestamps_convert_exactly(moment):
    assert to_git_date(moment.isoformat(), "start_timestamp") == f"@{int(moment.timestamp())} +0000"
