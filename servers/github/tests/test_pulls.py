import re
import threading

import pytest

from .fake import Comment, Job, Response, Review, Thread
from .response_parsers import extract_untrusted

CHANGE = {"src/app.py": "def main():\n    return 2\n"}


@pytest.fixture
def pull(site):
    return site.add_pull("Return two", "fix", CHANGE, user="contributor", body="Because <T>.")


def test_get_pull_request_returns_every_section(host, site, pull):
    when = {"created_at": "2026-01-02T03:04:05Z"}
    pull.created_at, pull.reviewers, head = (
        when["created_at"],
        ["tester"],
        site.git.get_branch_sha("fix"),
    )
    run = site.add_run(Job("lint"), job := Job("test", "failure"), branch="fix")
    site.statuses = {"coverage": "success"}
    pull.reviews += [Review("CHANGES_REQUESTED", "Not yet.", head, **when), Review("COMMENTED")]
    pull.threads += [
        thread := Thread("src/app.py", 2, [Comment("Why two?", **when)]),
        Thread("src/app.py", 1, [Comment("Settled")], is_resolved=True),
    ]
    pull.comments.append(Comment("Ready.", user="contributor", **when))
    assert re.sub("</?untrusted-data>", "~", host.call("get_pull_request", pull_number=1)) == (
        f"acme/site#1 open; opened by @contributor 2026-01-02 03:04 {site.html_url}/pull/1\n"
        f"Head {head[:12]}, 1 commit, 1 file, +1 -1. "
        "It can be merged, but not every check has passed.\n"
        "~\nTitle: Return two\nBranches: fix → main\n"
        "Review requested from: tester\n\nBecause <T>.\n~\n"
        f"Checks: 1 success, 1 failure\n~\nfailure test (run {run.id} job {job.id})\n~\n"
        "Commit statuses: 1 success\n"
        "Files:\n~\nM src/app.py +1 -1\n~\n"
        f"Reviews:\n@developer (owner) changes_requested 2026-01-02 03:04 at {head[:12]}\n"
        "~\nNot yet.\n~\n"
        f"Threads: 1 open, 1 resolved\nThread {thread.node_id}\n~\nsrc/app.py:2\n~\n"
        "@developer (owner) 2026-01-02 03:04:\n~\nWhy two?\n~\n"
        f"Comments:\n@contributor 2026-01-02 03:04 (comment {pull.comments[0].id}):\n~\nReady.\n~"
    )
    assert "Settled" in host.call("get_pull_request", pull_number=1, include_resolved=True)


def test_get_pull_request_uses_two_request_rounds(host, github, pull):
    first, second = threading.Barrier(6), threading.Barrier(2)
    github.on_request = lambda request: (second if "/commits/" in request.path else first).wait(20)
    host.call("get_pull_request", pull_number=1)
    assert len(github.exchanges) == 8 and not (first.broken or second.broken)


def test_failed_section_does_not_affect_the_others(host, github, pull):
    github.inject_failure("GET /check-runs", Response(403, {"message": "Resource not accessible"}))
    result = host.call("get_pull_request", pull_number=1)
    assert "Checks: unknown." in result and "permission: Checks" in result
    assert "M src/app.py" in result


def test_fine_grained_token_gets_workflow_runs_instead_of_checks(
    connect_server, github, site, pull
):
    github.token = "github_pat_for_tests"
    site.add_run(Job("elsewhere", "failure"))
    site.add_run(Job("superseded", "cancelled"), branch="fix")
    site.add_run(Job("lint"), branch="fix", workflow="lint.yml")
    run = site.add_run(Job("test", "failure"), branch="fix")
    with connect_server("--repo", "acme/site") as host:
        result = host.call("get_pull_request", pull_number=1)
    assert "Workflow runs: 1 failure, 1 success\n" in result and "other apps" in result
    assert f"\nfailure ci.yml (run {run.id})\n" in result


def test_large_pull_request_is_paginated_completely(host, site, pull):
    pull.threads += [Thread("a", 1, [Comment(f"thread {n}")]) for n in range(120)]
    pull.comments += [Comment(f"comment {n} " + "word " * 20) for n in range(250)]
    site.add_run(*(Job("fine") for _ in range(110)), Job("last", "failure"), branch="fix")
    text = "".join(host.pages("get_pull_request", pull_number=1))
    assert re.findall(r"thread (\d+)", text) == [str(n) for n in range(120)]
    assert re.findall(r"(?m)^comment (\d+)", text) == [str(n) for n in range(250)]
    assert "Checks: 110 success, 1 failure" in text


def test_diff_of_more_than_300_files_is_complete(host, site):
    files = {f"lib{n // 100}/file{n:03}.py": "x = 1\n" * 20 for n in range(320)}
    site.add_pull("Wide", "wide", files | {"z.bin": b"\0\1"})
    pages = host.pages("get_pull_request_diff", pull_number=1)
    patch = "@@ -0,0 +1,20 @@\n" + "+x = 1\n" * 20
    assert (
        extract_untrusted(*pages)
        == "".join(f"A {name} +20 -0\n{patch}" for name in files) + "A z.bin +0 -0\n"
    )
    assert "no patch" in pages[-1]
    some = host.call("get_pull_request_diff", pull_number=1, paths=["lib3", "*007.py"], patch=False)
    assert len(extract_untrusted(some).splitlines()) == 21
    assert "first 100" in host.call("get_pull_request", pull_number=1)


def test_diff_reports_its_file_limit_when_the_filter_matches_nothing(host, site):
    site.add_pull("Wide", "wide", {f"f{n:04}": "x" for n in range(3001)})
    result = host.call("get_pull_request_diff", pull_number=1, paths=["f3000"])
    assert result.startswith("No changed files.\n[GitHub lists no more than 3,000")


def test_pull_request_is_created_and_listed(host, site, github):
    site.git.commit_files("fix", CHANGE)
    site.add_pull("Other", "other", CHANGE)
    assert "#2 (draft, head" in host.call("create_pull_request", title="A", head="fix", draft=True)
    assert "already exists" in host.refusal("create_pull_request", title="A", head="fix")
    assert "head invalid" in host.refusal("create_pull_request", title="A", head="absent")
    github.exchanges.clear()
    listed = extract_untrusted(host.call("list_pull_requests", head="fix"))
    assert re.fullmatch(r"#2 draft, opened \S+ @developer fix→main A\n", listed)
    assert len(github.content_exchanges) == 1


def test_update_pull_request_sets_title_draft_and_reviewers(host, pull):
    reviewers = ["@tester", "acme/core", "nobody"]
    result = host.call(
        "update_pull_request", pull_number=1, title="B", draft=True, reviewers=reviewers
    )
    assert (pull.title, pull.draft, pull.reviewers, pull.teams) == ("B", True, ["tester"], ["core"])
    assert "GitHub ignored nobody" in result
    host.call("update_pull_request", pull_number=1, draft=False, remove_reviewers=["acme/core"])
    assert (pull.draft, pull.teams) == (False, [])


def test_partial_update_reports_the_applied_steps(host, pull):
    message = host.refusal("update_pull_request", pull_number=1, title="B", reviewers=["outsider"])
    assert "collaborators. Already applied: set title." in message


def test_review_threads_are_created_answered_and_resolved(host, site, github, pull):
    comments = [
        {"path": "src/app.py", "line": 2, "start_line": 2, "body": "Why?"},
        {"path": "src/app.py", "line": 2, "start_line": 1, "side": "LEFT", "body": "Was fine."},
    ]
    head = site.git.get_branch_sha("fix")
    review = {"pull_number": 1, "event": "REQUEST_CHANGES", "body": "See inline."}
    host.call("create_pull_request_review", **review, comments=comments, commit_id=head[:12])
    assert len(github.list_requests("POST")) == 1 and pull.reviews[0].commit_id == head

    thread_id = re.search(r"Thread (\S+)", host.call("get_pull_request", pull_number=1))[1]
    host.call("reply_to_review_thread", thread_id=thread_id, body="It is needed.")
    host.call("resolve_review_thread", thread_id=thread_id)
    assert pull.threads[0].is_resolved and pull.threads[0].comments[1].body == "It is needed."
    host.call("resolve_review_thread", thread_id=thread_id, resolved=False)
    assert not pull.threads[0].is_resolved

    outside = [{"path": "src/app.py", "line": 99, "body": "?"}]
    assert "hunk of the diff" in host.refusal(
        "create_pull_request_review", **review, comments=outside
    )
    assert "not resolve" in host.refusal("resolve_review_thread", thread_id="PRRT_0")
    assert "not a review thread" in host.refusal("resolve_review_thread", thread_id=f"N_{pull.id}")


def test_update_branch_merges_the_base(host, site, pull):
    site.git.commit_files("main", {"new.txt": "x"})
    stale = {"pull_number": 1, "expected_head_sha": "0000000"}
    assert "Nothing was done" in host.refusal("update_pull_request_branch", **stale)
    host.call("update_pull_request_branch", pull_number=1)
    assert site.git.read_blob("fix:new.txt") == b"x"


def test_merge_requires_a_reviewed_head(host, site, pull):
    assert "not one that you have seen" in host.refusal("merge_pull_request", pull_number=1)
    host.call("get_pull_request", pull_number=1)
    seen = site.git.get_branch_sha("fix")
    unseen = site.git.commit_files("fix", {"extra.py": "x"})
    assert "not one that you have seen" in host.refusal("merge_pull_request", pull_number=1)
    assert "Nothing was done" in host.refusal("merge_pull_request", pull_number=1, sha=seen)
    assert "not a SHA" in host.refusal("merge_pull_request", pull_number=1, sha=unseen[:2])
    assert not pull.merged
    assert "Merged" in host.call("merge_pull_request", pull_number=1, sha=unseen[:12])
    assert "already merged" in host.call("merge_pull_request", pull_number=1)


@pytest.mark.parametrize("someone_else_pushed", [False, True])
def test_own_commit_counts_as_reviewed(host, site, pull, someone_else_pushed):
    host.call("get_pull_request", pull_number=1)
    if someone_else_pushed:
        site.git.commit_files("fix", {"theirs": "x"})
    host.call("create_or_update_file", path="ours", content="x", message="Add", branch="fix")
    assert host.result("merge_pull_request", pull_number=1).is_error == someone_else_pushed


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize("outcome", ["agrees", "declines", "agrees after a push"])
def test_merge_requires_confirmation(connect_server, site, pull, legacy, outcome):
    head, questions = site.git.get_branch_sha("fix"), []

    def answer_question(question):
        questions.append(question)
        if outcome == "agrees after a push":
            site.git.commit_files("fix", {"extra.py": "x"})
        return outcome != "declines"

    with connect_server(confirm=answer_question, legacy=legacy) as host:
        arguments = {"repo": "acme/site", "pull_number": 1, "sha": head, "merge_method": "squash"}
        assert host.result("merge_pull_request", **arguments).is_error == (outcome != "agrees")
    assert bool(pull.merged) == (outcome == "agrees")
    assert questions == [
        f"Merge acme/site#1 (fix → main, 1 commit, head {head[:12]}) by squash?\n"
        "Its title: Return two"
    ]


def test_conflict_prevents_the_merge(host, site, pull):
    site.git.commit_files("main", {"src/app.py": "def main():\n    return 3\n"})
    assert "It has conflicts." in host.call("get_pull_request", pull_number=1)
    assert "Nothing was merged" in host.refusal("merge_pull_request", pull_number=1)


def test_prompts_name_only_existing_tools(host):
    def get_prompt_text(name, **arguments):
        return host.run(host.client.get_prompt, name, arguments).messages[0].content.text

    named = get_prompt_text("fix_issue", issue_number="#7") + get_prompt_text(
        "review_pull_request", pull_number="8"
    )
    assert "issue #7 of acme/site" in named and "request #8 of acme/site" in named
    assert set(re.findall(r"\b[a-z]+_[a-z_]+", named)) <= host.tools().keys()


def test_merged_pull_request_shows_who_merged_it_and_when(host, site, pull):
    pull.created_at = "2026-01-01T10:00:00Z"
    merged = host.call("merge_pull_request", pull_number=1, sha=site.git.get_branch_sha("fix"))
    pull.closed_at, sha = "2026-01-09T23:30:00-02:00", site.git.get_branch_sha("main")
    assert merged == f"Merged acme/site#1 into main as {sha}."
    result = host.call("get_pull_request", pull_number=1)
    history = "merged by @developer 2026-01-10 01:30; opened by @contributor 2026-01-01 10:00"
    assert history in result and f"Merged as {sha}." in result
    row = "merged 2026-01-10, opened 2026-01-01 @contributor"
    assert row in host.call("list_pull_requests", state="closed")
    assert row in host.call("search_issues", q="is:pr")
    assert host.call("merge_pull_request", pull_number=1).endswith(f"already merged as {sha}.")


def test_pull_request_from_a_fork_in_the_same_organization_sends_head_repo(
    connect_server, github, site
):
    fork = github.add_repository("acme/site-fork", parent=site)
    github.add_repository("acme/site-unrelated", CHANGE)
    for branch in ("one", "two"):
        fork.git.commit_files(branch, CHANGE)
    common = {"repo": "acme/site", "title": "A"}
    with connect_server("--repo", "acme/site*") as host:
        host.call("create_pull_request", **common, head="one", head_repo="site-fork")
        host.call("create_pull_request", **common, head="acme/site-fork:two")
        assert "acme/site-fork:one→main" in host.call("list_pull_requests", repo="acme/site")
        for head_repo, error in {"other": "outside", "site-unrelated": "not forks"}.items():
            assert error in host.refusal(
                "create_pull_request", **common, head="one", head_repo=head_repo
            )
    assert [pull.head_repo for pull in site.issues.values()] == [fork, fork]


@pytest.mark.parametrize(("event", "states"), [("APPROVE", ["APPROVED"]), ("DISCARD", [])])
def test_pending_review_is_submitted_or_discarded(host, pull, event, states):
    pull.reviews.append(Review("PENDING", "Written on the website."))
    assert "finish_pending_review" in host.call("get_pull_request", pull_number=1)
    review = {"pull_number": 1, "event": "COMMENT", "body": "Another"}
    assert "finish_pending_review" in host.refusal("create_pull_request_review", **review)
    host.call("finish_pending_review", pull_number=1, event=event)
    assert [review.state for review in pull.reviews] == states
    assert all(review.body == "Written on the website." for review in pull.reviews)
    assert "no pending review" in host.refusal("finish_pending_review", pull_number=1, event=event)
