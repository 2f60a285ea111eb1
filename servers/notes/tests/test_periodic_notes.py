import json
from datetime import UTC, date, datetime, timedelta

import pytest

from toolcrib_notes import SERVER
from toolcrib_shared.testing import connect, spawn

from .vault_files import read_text, read_tree

PLUGIN = ".obsidian/plugins/periodic-notes/data.json"


def test_reading_a_past_day_creates_nothing(host, vault):
    assert "no note 2019-03-03.md" in host.refusal("daily_note", date="2019-03-03")
    assert read_tree(vault) == {}


@pytest.mark.parametrize(
    ("period", "path"),
    [("2027-W02", "2027-W02.md"), ("2022-w53", "2022-W53.md"), ("2027-01", "2027-01.md"),
     ("2027-Q4", "2027-Q4.md"), ("2027", "2027.md"), ("this month", f"{date.today():%Y-%m}.md")],
)  # fmt: skip
def test_period_uses_the_default_format(host, period, path):
    assert host.call("daily_note", date=period, append="x") == f"Created {path}\nx\n"


@pytest.mark.parametrize("period", ["2027-W60", "2027-W00", "2027-13", "2027-Q5", "9999", "1/2/27"])
def test_invalid_period_is_rejected(host, period):
    assert "date must be" in host.refusal("daily_note", date=period, append="x")


@pytest.mark.parametrize("version", ["0.x", "1.x"])
@pytest.mark.parametrize(
    ("pattern", "name", "days"),
    [
        ("GGGG-[W]WW", "2027-W02", "11 17"),
        ("gggg-[W]ww", "2027-W02", "04 03"),
        ("YYYY-MM-DD", "2027-01-03", "04 03"),
    ],
)
def test_week_follows_the_periodic_notes_plugin(host, add_file, version, pattern, name, days):
    week = {"enabled": True, "folder": "Weeks", "format": pattern}
    calendar_set = {"id": "Work", "week": week | {"templatePath": "T.md"}}
    settings = {
        "0.x": {"weekly": week | {"template": "T"}, "daily": {"enabled": False, "folder": "No"}},
        "1.x": {"activeCalendarSet": "Work", "calendarSets": [{"id": "Default"}, calendar_set]},
    }
    (
        add_file(PLUGIN, json.dumps(settings[version])),
        add_file("T.md", "{{monday:DD}} {{sunday:DD}}\n"),
    )
    assert (
        host.call("daily_note", date="2027-W02", append="x")
        == f"Created Weeks/{name}.md\n{days}\nx\n"
    )
    assert host.call("daily_note").startswith(f"Created {date.today()}.md")


def test_disabled_plugin_is_ignored(host, add_file):
    add_file(PLUGIN, '{"daily": {"enabled": true, "folder": "Days"}}')
    add_file(".obsidian/community-plugins.json", "[]")
    assert host.call("daily_note").startswith(f"Created {date.today()}.md")


def test_template_offsets_are_expanded(host, add_file):
    add_file(".obsidian/daily-notes.json", '{"template": "T"}')
    add_file("T.md", "{{yesterday}} {{date+1M:MM-DD}} {{date-1w}}\n")
    assert "\n2026-01-30 02-28 2026-01-24\n" in host.call(
        "daily_note", date="2026-01-31", append="x"
    )


@pytest.mark.parametrize(
    ("heading", "expected"),
    [
        ("Log", "# Day\n## Plan\na\n## End\n\n## Log\nx\n"),
        ("### Log", "# Day\n## Plan\na\n## End\n\n### Log\nx\n"),
        ("Plan#Log", "# Day\n## Plan\na\n\n### Log\nx\n## End\n"),
    ],
)
def test_missing_heading_is_added(host, add_file, heading, expected):
    note = add_file(f"{date.today()}.md", "# Day\n## Plan\na\n## End\n")
    host.call("daily_note", append="x", heading=heading)
    assert read_text(note) == expected


def test_todays_note_is_readable_on_a_read_only_server(add_file, vault):
    add_file(".obsidian/daily-notes.json", '{"folder": "Days", "format": "DD.MM.YYYY"}')
    add_file(path := f"Days/{date.today():%d.%m.%Y}.md", "## Log\nx")
    with connect(SERVER, vault, "--read-only") as host:
        assert host.call("read_note", path="today#Log") == f"{path}\n## Log\nx"
        assert "There is no note Days/" in host.refusal("read_note", path="yesterday")


@pytest.mark.linux
def test_daily_note_follows_the_tz_variable(vault):
    # At any time, UTC+14 and UTC-12 have different dates.
    for variable, hours in {"AAA-14": 14, "BBB12": -12}.items():
        with spawn(SERVER, vault, env={"TZ": variable}) as host:
            expected = (datetime.now(UTC) + timedelta(hours=hours)).date()
            assert host.call("daily_note").startswith(f"Created {expected}.md")
