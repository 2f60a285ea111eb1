"""Failing checks, auto-merge and merge queues in merge_pull_request."""

import pytest

from .fake import Job, Response


@pytest.fixture
def pull(site):
    return site.add_pull("Return two", "fix", {"a": "x"})


@pytest.fixture
def questions():
    return []


@pytest.fixture
def host(connect_server, pull, questions):
    """A host that has seen the head, and whose user accepts every question."""

    def accept_question(question):
        questions.append(question)
        return True

    with connect_server("--repo", "acme/site", confirm=accept_question) as host:
        host.call("get_pull_request", pull_number=1)
        yield host


def test_confirmation_names_failing_and_pending_checks(host, site, questions):
    site.add_run(Job("lint"), Job("test\nMerge?", "failure"), Job("slow", None), branch="fix")
    site.statuses = {"coverage": "error"}
    result = host.call("merge_pull_request", pull_number=1)
    (question,) = questions
    expected = ["Failing checks: coverage, test Merge?", "Pending checks: slow"]
    assert question.splitlines()[1:] == [*expected, "Its title: Return two"]
    assert result.startswith("Merged") and "\n".join(expected) in result


def test_confirmation_says_when_checks_are_unreadable(host, github, questions):
    github.inject_failure("GET /check-runs", Response(403, {"message": "No"}), times=2)
    host.call("merge_pull_request", pull_number=1)
    assert "could not be read" in questions[0]


def test_auto_merge_is_confirmed_enabled_shown_and_cancelled(host, site, pull, questions):
    site.required_checks = {"test"}
    site.add_run(Job("test", None), branch="fix")
    assert "auto_merge=true" in host.refusal("merge_pull_request", pull_number=1)
    result = host.call("merge_pull_request", pull_number=1, auto_merge=True, merge_method="squash")
    assert "by squash automatically" in questions[-1] and "not merged yet" in result
    assert (pull.auto_merge, pull.merged) == ("squash", None)
    assert "@developer enabled auto-merge (squash)" in host.call("get_pull_request", pull_number=1)
    assert "disabled" in host.call("update_pull_request", pull_number=1, cancel_merge=True)
    assert pull.auto_merge is None


def test_auto_merge_merges_at_once_only_if_every_check_has_passed(host, site, pull, questions):
    site.add_run(job := Job("optional", None), branch="fix")
    assert "are optional" in host.refusal("merge_pull_request", pull_number=1, auto_merge=True)
    assert not (pull.merged or questions)
    job.conclusion = "success"
    assert "Merged" in host.call("merge_pull_request", pull_number=1, auto_merge=True)


def test_merge_queue_is_confirmed_joined_once_and_left(host, site, pull, questions):
    site.has_merge_queue = True
    assert "Added acme/site#1 to the merge queue" in host.call("merge_pull_request", pull_number=1)
    assert "already in the merge queue" in host.call("merge_pull_request", pull_number=1)
    (question,) = questions
    assert "through the merge queue?" in question and pull.is_queued and not pull.merged
    assert "Merge queue: position 1" in host.call("get_pull_request", pull_number=1)
    assert "removed" in host.call("update_pull_request", pull_number=1, cancel_merge=True)
    assert not pull.is_queued


@pytest.mark.parametrize("uses_queue", [True, False])
@pytest.mark.parametrize("outcome", ["declined", "pushed", "response lost"])
def test_scheduled_merge_has_the_guards_of_a_direct_merge(
    connect_server, github, site, pull, uses_queue, outcome
):
    site.has_merge_queue, site.required_checks = uses_queue, {"test"}
    site.add_run(Job("test", "success" if uses_queue else None), branch="fix")

    def interfere_with_mutation(request):
        if request.body and "mutation" in request.body["query"]:
            if outcome == "pushed":
                site.git.commit_files("fix", {"unreviewed": "x"})
            else:
                github.inject_failure("POST /graphql", None, after=True)

    github.on_request = interfere_with_mutation
    arguments = {"pull_number": 1, "sha": site.git.get_branch_sha("fix"), "auto_merge": True}
    with connect_server("--repo", "acme/site", confirm=lambda _: outcome != "declined") as host:
        result = host.result("merge_pull_request", **arguments)
    is_scheduled = bool(pull.is_queued or pull.auto_merge)
    assert is_scheduled == (outcome == "response lost") == (not result.is_error)
