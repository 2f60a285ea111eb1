"""Replay responses that others recorded from GitHub, and compare each displayed field."""

import base64
import re
from collections import Counter
from datetime import UTC, datetime

import pytest

from toolcrib_github import SERVER
from toolcrib_shared import mask_secrets, reveal
from toolcrib_shared.testing import FakeResponse, connect, serve_fake

from .recordings import load_octokit_recordings, load_pygithub_recordings

STUB_ITEM = {"number": 1, "head": {"sha": "0" * 40}}


def get_time(item, key):
    value = item.get(key)
    return f"{datetime.fromisoformat(value).astimezone(UTC):%Y-%m-%d %H:%M}" if value else ""


def get_login(user):
    return f"@{user['login'] if user else 'ghost'}"


def get_author(item):
    role = item.get("author_association", "").lower()
    suffix = f" ({role})" if role in ("owner", "member", "collaborator") else ""
    return get_login(item["user"]) + suffix


def get_closure(item):
    """Return the state, and who set it and when."""
    for record in (item, item.get("pull_request") or {}):
        if record.get("merged_at"):
            return "merged", item.get("merged_by"), get_time(record, "merged_at")
    if item.get("state", "open") == "open":
        return "draft" if item.get("draft") else "open", None, ""
    reason = item.get("state_reason") or "completed"
    state = "closed" if reason == "completed" else f"closed ({reason})"
    return state, item.get("closed_by"), get_time(item, "closed_at")


def expect_item(item):
    state, user, time = get_closure(item)
    closure = " ".join(filter(None, [state, user and f"by {get_login(user)}", time]))
    yield f"#{item['number']} "
    yield f"{closure}; opened by {get_author(item)} {get_time(item, 'created_at')}"
    yield item["html_url"]
    if "commits" in item:
        yield f"Head {item['head']['sha'][:12]}, {item['commits']:,} commit"
        yield f"{item['changed_files']:,} file"
        yield f"+{item['additions']} -{item['deletions']}."
        yield (
            f"Merged as {item['merge_commit_sha']}"
            if time and item.get("merge_commit_sha") and user
            else ""
        )
    yield f"Title: {item['title']}"
    if "head" in item:
        yield f"{item['head']['ref']} → {item['base']['ref']}"
        yield from (user["login"] for user in item.get("requested_reviewers", []))
    yield from (label["name"] for label in item.get("labels", []))
    yield from (user["login"] for user in item.get("assignees", []))
    if milestone := item.get("milestone"):
        yield f"Milestone: {milestone['number']} {milestone['title']}"
    yield item["body"] or ""


def expect_item_row(item):
    state, _, time = get_closure(item)
    yield f"#{item['number']} "
    yield "" if state == "open" else f"{state} {time[:10]}".strip() + ", opened"
    yield f"{get_time(item, 'created_at')[:10]} {get_login(item['user'])}"
    yield from (get_login(user) for user in item.get("assignees", []))
    yield f"{item['head']['ref']}→{item['base']['ref']}" if "head" in item else ""
    yield from (label["name"] for label in item.get("labels", []))
    yield f"({item['comments']:,} comment" if item.get("comments") else ""
    yield item["title"]


def expect_issue_row(item):
    return () if "pull_request" in item else expect_item_row(item)


def expect_comment(item):
    yield f"{get_author(item)} {get_time(item, 'created_at')} (comment {item['id']}):"
    yield item["body"]


def expect_review(item):
    if item["body"] or item["state"] != "COMMENTED":
        yield f"{get_author(item)} {item['state'].lower()} {get_time(item, 'submitted_at')}"
        yield from (f"at {item['commit_id'][:12]}", item["body"])


def expect_file(file):
    yield f"{file['filename']} +{file['additions']} -{file['deletions']}"
    yield file.get("patch", "")


def expect_commit_row(item):
    author = item["commit"]["author"]
    name = get_login(item["author"]) if item["author"] else author["name"]
    yield f"{item['sha'][:12]} {get_time(author, 'date')[:10]} {name}"
    yield item["commit"]["message"].partition("\n")[0]


def expect_commit(item):
    author, stats = item["commit"]["author"], item["stats"]
    yield f"{item['sha']} {get_time(author, 'date')} +{stats['additions']} -{stats['deletions']}"
    yield from (parent["sha"][:12] for parent in item["parents"])
    yield f"Author: {author['name']} {item['commit']['message']}"
    yield from (text for file in item["files"] for text in expect_file(file))


def expect_comparison(item):
    yield from (f"is {item['ahead_by']:,} commit", f"and {item['behind_by']:,} behind")
    yield from (text for commit in item["commits"] for text in expect_commit_row(commit))
    yield from (next(expect_file(file)) for file in item.get("files", []))


def expect_contents(item):
    if item["type"] == "file" and item.get("content"):
        yield from (item["path"], f"sha {item['sha'][:12]}")
        yield base64.b64decode(item["content"]).decode()


def expect_release_row(item):
    flags = [flag for flag in ("draft", "prerelease") if item[flag]]
    date = get_time(item, "published_at")[:10]
    yield " ".join([item["tag_name"], *flags, date, get_login(item["author"]), item["name"] or ""])


def expect_release(item):
    yield from (item["html_url"], *expect_release_row(item))
    yield from (asset["browser_download_url"] for asset in item["assets"])
    yield item["body"] or ""


def expect_run(item):
    yield f"run {item['id']} {item['conclusion'] or item['status']}"
    yield get_time(item, "run_started_at") or get_time(item, "created_at")
    yield item.get("path", "").rpartition("/")[2]
    yield f"{item['event']} {item['head_branch']} {item['head_sha'][:12]}"
    yield item.get("display_title", "")


def expect_job(item):
    yield f"job {item['id']} {item['conclusion'] or item['status']} {item['name']}"
    yield from (step["name"] for step in item["steps"] if step["conclusion"] == "failure")


def expect_checks(body):
    items = body.get("check_runs") or body.get("statuses") or []
    states = [item.get("state") or item["conclusion"] or item["status"] for item in items]
    yield from (f"{number} {state}" for state, number in Counter(states).items())
    for item, state in zip(items, states, strict=True):
        if state not in ("success", "skipped", "neutral"):
            yield f"{state} {item.get('name') or item['context']}"


def expect_milestone(item):
    total = item["closed_issues"] + item["open_issues"]
    yield f"{item['number']} {item['state']} {item['closed_issues']} of {total} done"
    yield from (get_time(item, "due_on")[:10], item["title"], item["description"] or "")


def expect_notification(item):
    yield f"{item['id']} "
    yield f"{get_time(item, 'updated_at')} {item['reason']} {item['subject']['type']}"
    yield from (item["repository"].get("full_name", ""), item["subject"]["title"])


def expect_repository(item):
    yield from (item["full_name"], item["language"] or "", f"★{item['stargazers_count']}")
    yield from (get_time(item, "pushed_at")[:10], item["description"] or "")


def expect_dependabot_alert(item):
    flaw = item["security_vulnerability"]
    yield f"#{item['number']} {flaw['severity']} {flaw['package']['name']}"
    yield f"{flaw['vulnerable_version_range']} in {item['dependency']['manifest_path']}"
    yield (flaw["first_patched_version"] or {}).get("identifier", "no fix")
    yield item["security_advisory"]["summary"]


def expect_code_alert(item):
    instance = item["most_recent_instance"]
    location = f"{instance['location']['path']}:{instance['location']['start_line']}"
    yield from (
        f"#{item['number']} ",
        f"{item['rule']['id']} {location}",
        instance["message"]["text"],
    )


def expect_secret_alert(item):
    yield f"#{item['number']} {get_time(item, 'created_at')[:10]}"
    yield item["secret_type_display_name"]


def expect_fields(*keys):
    return lambda item: [item.get(key) or "" for key in keys]


def expect_ref(item):
    yield f"{item['name']} {item['commit']['sha'][:12]}"


ISSUE, PULL, RUN = {"issue_number": 1}, {"pull_number": 1}, {"run_id": 1}
# The recorded path, the key of its list ("" for a bare list), the tool call and the expectation.
CASES = [
    (r"~/issues/\d+", None, "get_issue", ISSUE, expect_item),
    (r"~/issues", None, "get_issue", ISSUE, expect_item),
    (r"~/issues", "", "list_issues", {}, expect_issue_row),
    (r"~/issues/\d+/sub_issues", "", "list_sub_issues", ISSUE, expect_item_row),
    (r"~/issues/\d+/comments", "", "get_issue", ISSUE, expect_comment),
    (r"/search/issues", "items", "search_issues", {"q": "a"}, expect_item_row),
    (r"/search/repositories", "items", "search_repositories", {"query": "a"}, expect_repository),
    (r"/search/code", "items", "search_code", {"q": "a"}, expect_fields("path")),
    (r"~/pulls(/\d+)?", None, "get_pull_request", PULL, expect_item),
    (r"~/pulls", "", "list_pull_requests", {}, expect_item_row),
    (r"~/pulls/\d+/reviews", "", "get_pull_request", PULL, expect_review),
    (r"~/pulls/\d+/files", "", "get_pull_request_diff", PULL, expect_file),
    (r"~/commits/\w+/(check-runs|status)", None, "get_pull_request", PULL, expect_checks),
    (r"~/commits", "", "list_commits", {}, expect_commit_row),
    (r"~/commits/\w+", None, "get_commit", {"sha": "a"}, expect_commit),
    (r"~/compare/.+", None, "compare_commits", {"base": "a", "head": "b"}, expect_comparison),
    (r"~/contents/.+", None, "get_file_contents", {"path": "a"}, expect_contents),
    (r"~/contents/.*", "", "get_file_contents", {"path": "a"}, expect_fields("path")),
    (r"~/branches", "", "list_branches", {}, expect_ref),
    (r"~/tags", "", "list_tags", {}, expect_ref),
    (r"~/labels", "", "list_labels", {}, expect_fields("name", "description")),
    (r"~/milestones", "", "list_milestones", {}, expect_milestone),
    (r"~/releases", "", "list_releases", {}, expect_release_row),
    (r"~/releases/(\d+|latest|tags/.+)", None, "get_release", {}, expect_release),
    (
        r"~/actions/workflows",
        "workflows",
        "list_workflows",
        {},
        expect_fields("path", "state", "name"),
    ),
    (r"~/actions/(workflows/\w+/)?runs", "workflow_runs", "list_workflow_runs", {}, expect_run),
    (r"~/actions/runs/\d+", None, "get_workflow_run", RUN, expect_run),
    (r"~/actions/runs/\d+/jobs", "jobs", "get_workflow_run", RUN, expect_job),
    (r"(~)?/notifications", "", "list_notifications", {}, expect_notification),
    (r"~/dependabot/alerts", "", "list_dependabot_alerts", {}, expect_dependabot_alert),
    (r"~/code-scanning/alerts", "", "list_code_scanning_alerts", {}, expect_code_alert),
    (r"~/secret-scanning/alerts", "", "list_secret_scanning_alerts", {}, expect_secret_alert),
]


def normalize_path(path):
    return re.sub(r"^(/api/v3)?/(repos/[^/]+/[^/]+|repositories/\d+)", "~", path.partition("?")[0])


def normalize_text(text):
    text = re.sub(
        r"</?untrusted-data[-\w]*>|\[Truncated.*\]|.*, from line (?!1 ).*:$", "", text, flags=re.M
    )
    return "".join(text.split())


class ReplayHandler:
    """Returns the current recording for its endpoint, and an empty result for any other."""

    pattern, recording, key = "", None, None

    def __call__(self, request):
        path, body = normalize_path(request.path), self.recording.body
        is_single_item = isinstance(body, dict) and self.pattern == "~/issues"
        if re.fullmatch(self.pattern + (r"/\d+" if is_single_item else ""), path):
            is_other_kind = path.endswith("/status") != self.recording.path.endswith("/status")
            return FakeResponse(200, {} if is_other_kind else body)
        return FakeResponse(200, STUB_ITEM if re.fullmatch(r"~/(issues|pulls)/1", path) else {})


def iter_replays(recordings):
    for recording in recordings:
        for pattern, key, tool, arguments, expect in CASES:
            body, is_list = recording.body, key == ""
            if (
                re.fullmatch(pattern, normalize_path(recording.path))
                and isinstance(body, list) == is_list
            ):
                items = [body] if key is None else body[key] if key else body
                if items and not (tool == "get_file_contents" and "commit" in body):
                    try:
                        expected = [text for item in items for text in expect(item)]
                    except (KeyError, TypeError):  # Some were stripped down to their ids.
                        print(f"Incomplete: {recording.source}")
                        continue
                    yield recording, pattern, tool, arguments, expected


@pytest.mark.parametrize("load_recordings", [load_octokit_recordings, load_pygithub_recordings])
def test_every_displayed_field_matches_the_recorded_payload(load_recordings):
    if not (recordings := load_recordings()):
        pytest.skip("TOOLCRIB_TEST_DATA has no pygithub directory")
    handler, mismatches, field_counts = ReplayHandler(), [], []
    with serve_fake(handler) as url:
        arguments = ["--api-url", url, "--toolsets", "all", "--max-chars", "200000", "--allow", "*"]
        with connect(SERVER, *arguments, env={"GITHUB_TOKEN": "replay-token"}) as host:
            schemas = {tool.name: tool.schema["properties"] for tool in SERVER.tools}
            for handler.recording, handler.pattern, tool, call, expected in iter_replays(
                recordings
            ):
                repo = {"repo": "acme/site"} if "repo" in schemas[tool] else {}
                result, position = normalize_text("\n".join(host.pages(tool, **repo, **call))), 0
                for text in filter(None, expected):
                    if (
                        index := result.find(normalize_text(reveal(mask_secrets(text))), position)
                    ) < 0:
                        mismatches.append((handler.recording.source, tool, text[:200]))
                    position = max(position, index)
                field_counts.append(sum(map(bool, expected)))
    print(f"{len(field_counts)} responses, {sum(field_counts)} fields")
    assert len(field_counts) > len(recordings) / 10 and not mismatches
