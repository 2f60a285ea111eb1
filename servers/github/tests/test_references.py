"""URLs and `owner/name#7` as the repo argument."""

import pytest

from toolcrib_github.api.references import parse_reference
from toolcrib_shared import ToolError

from .fake import Comment
from .job_logs import EXIT_LINE, build_job


@pytest.mark.parametrize(
    ("value", "number"),
    [
        ("https://github.com/acme/site/", None),
        ("<https://www.GitHub.com/acme/site?tab=readme>", None),
        ("git@github.com:acme/site", None),
        ("ssh://git@github.com/acme/site", None),
        ("github.com/acme/site/issues/7#issuecomment-1", 7),
        ("https://github.com/acme/site/pull/7/files?w=1", 7),
        ("https://github.com/acme/site/issues/7x", None),
        ("acme/site#7", 7),
    ],
)
def test_pasted_forms_are_parsed(value, number):
    reference = parse_reference(value, "github.com")
    assert (reference.repo, reference.resolve_id("issue_number", None)) == ("acme/site", number)


@pytest.mark.parametrize(
    "value", ["https://gitlab.example/acme/site", "git@x.example:a/b", "a://["]
)
def test_url_of_another_host_is_rejected(value):
    with pytest.raises(ToolError):
        parse_reference(value, "github.com")


def test_url_supplies_the_repository_and_the_item(host, site, github):
    issue = site.add_issue("An issue", comments=[comment := Comment("Old")])
    site.add_pull("A pull request", "fix", {"a b.txt": "On the branch"})
    run = site.add_run(job := build_job(("make", "failure", ["error: broken", EXIT_LINE])))
    url = site.html_url
    assert "An issue" in host.call("list_issues", repo=site.clone_url)
    assert "An issue" in host.call("get_issue", repo=f"{url}/issues/1")
    assert "An issue" in host.call("get_issue", owner=url, issue_number=1)
    assert "+On the branch" in host.call("get_pull_request_diff", repo=f"{url}/pull/2/files")
    assert "On the branch" in host.call("get_file_contents", repo=f"{url}/blob/fix/a%20b.txt#L1")
    assert "broken" in host.call("get_job_logs", repo=f"{url}/actions/runs/{run.id}/job/{job.id}")
    host.call("update_issue_comment", repo=f"{url}/issues/1#issuecomment-{comment.id}", body="New")
    assert issue.comments[0].body == "New"
    assert "the URL has 1" in host.refusal("get_issue", repo=f"{url}/issues/1", issue_number=2)
    assert "Pass issue_number" in host.refusal("get_issue", repo=url)
    assert "outside" in host.refusal("get_issue", repo=f"{github.web_url}/acme/other/issues/1")
