"""From an alert's URL to a merged pull request and a resolved issue, through four processes.

The developer's steps use git and Python. The assistant's steps are tool calls, whose arguments
come only from the alert's URL, the repository's name and earlier results.
"""

import re
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from servers.github.tests.fake import FakeGitHub
from servers.sentry.tests.fake import FakeSentry

from toolcrib_cli.discovery import load_server
from toolcrib_shared.testing import spawn

from .shop_project import extract_groups, push_program, run_git, run_program


@pytest.fixture
def code_directory(tmp_path, home):
    (home / ".gitconfig").write_text("[user]\nname = Developer\nemail = developer@example.test\n")
    (tmp_path / "code").mkdir()
    return tmp_path / "code"


@pytest.fixture
def fakes():
    with FakeSentry() as sentry, FakeGitHub() as github:
        repositories = sentry.store.repositories
        github.on_merge = lambda repo, sha: repositories[repo.full_name].append(sha)
        yield SimpleNamespace(sentry=sentry, github=github)


@pytest.fixture
def questions():
    return []


@pytest.fixture
def hosts(fakes, code_directory, questions):
    def accept_question(question):
        questions.append(question)
        return True

    commands = {
        "sentry": (["--project", "shop"], fakes.sentry.env),
        "github": (fakes.github.arguments, fakes.github.env),
        "git": ([code_directory], None),
        "filesystem": ([code_directory], None),
    }
    with ExitStack() as stack:
        yield SimpleNamespace(
            **{
                name: stack.enter_context(
                    spawn(load_server(name), *arguments, env=env, confirm=accept_question)
                )
                for name, (arguments, env) in commands.items()
            }
        )


def run_workflow(hosts, alert_url, repo, *, is_approved):
    """Follow the fix_issue prompt. Without `is_approved`, stop where the user would review."""
    report = hosts.sentry.call("get_issue", issue=alert_url)
    short_id = extract_groups(r"^([A-Z]+-\w+) http", report)
    link = re.search(r"^Linked: (\S+/issues/\d+)$", report, re.M)
    issue_url = link[1] if link else create_github_issue(hosts, report, short_id, repo)
    issue = hosts.github.call("get_issue", repo=issue_url)
    closing_pull = re.search(r"^Closing pull request: (\S+) (open|merged)", issue, re.M)
    pull = closing_pull[1] if closing_pull else open_pull_request(hosts, report, short_id, issue)
    if is_approved:
        head = extract_groups(r"^Head (\w+)", hosts.github.call("get_pull_request", repo=pull))
        merged = hosts.github.call("merge_pull_request", repo=pull, sha=head)
        merged_repo, sha = extract_groups(r"(\S+)#\d+ .* as (\w+)\.$", merged)
        resolution = {"status": "resolved", "in_commit": f"{merged_repo}@{sha}"}
        result = hosts.sentry.call("update_issue", issue=short_id, **resolution)
        assert f"now: resolved in commit {sha}" in result


def create_github_issue(hosts, report, short_id, repo):
    title, location = extract_groups(r"^Root cause: \[1\] (.*)\nat (\S+)", report)
    sentry_url = extract_groups(rf"^{short_id} (\S+)", report)
    body = f"Raised at {location}.\n\nSentry: {sentry_url}"
    url = extract_groups(
        r"(http\S+)", hosts.github.call("create_issue", repo=repo, title=title, body=body)
    )
    hosts.sentry.call("link_issue", issue=short_id, url=url)
    return url


def open_pull_request(hosts, report, short_id, issue):
    git, filesystem = hosts.git, hosts.filesystem
    key, name, number = extract_groups(r"^Root cause: .*KeyError: '(\w+)'\nat (\S+):(\d+)", report)
    failing_line = extract_groups(rf"^> *{number}\| (.*)", report)
    path = extract_groups(
        rf"^(\S*{name})$", filesystem.call("search_files", path=".", pattern=name)
    )
    assert (
        filesystem.call("read_text_file", path=path).splitlines()[int(number) - 1] == failing_line
    )
    fixed_line = failing_line.replace(f'["{key}"]', f'.get("{key}", 0)')
    filesystem.call(
        "edit_file", path=path, edits=[{"oldText": failing_line, "newText": fixed_line}]
    )

    branch = f"fix/{short_id.lower()}"
    git.call("git_create_branch", branch_name=branch, checkout=True)
    git.call("git_add", files=[extract_groups(r"(\S+\.py)", git.call("git_status"))])
    git.call("git_commit", message=f"Let an item have no {key}\n\nFixes {short_id}")
    assert branch in git.call("git_push")

    repo, issue_number = extract_groups(r"^(\S+)#(\d+) open", issue)
    fields = {"title": f"Fix {short_id}", "head": branch, "body": f"Fixes #{issue_number}"}
    url = extract_groups(
        r"(http\S+)", hosts.github.call("create_pull_request", repo=repo, **fields)
    )
    hosts.sentry.call("link_issue", issue=short_id, url=url)
    return url


@pytest.mark.parametrize("has_integration", [True, False])
def test_alert_leads_to_one_merged_fix_however_often_the_workflow_runs(
    fakes, hosts, questions, code_directory, tmp_path, has_integration
):
    created = hosts.github.call("create_repository", name="shop")
    repo, clone_url = extract_groups(r"^Created (\S+) .* Clone: (\S+)", created)
    fakes.sentry.store.repositories[repo] = []
    fakes.sentry.store.github_url = clone_url.rpartition("/")[0] if has_integration else ""
    push_program(clone_url, code_directory / "shop")
    dsn = fakes.sentry.dsn("shop")
    assert "ValueError: bad cart" in run_program(code_directory / "shop", dsn).stderr
    (sentry_issue,) = fakes.sentry.list_stored_issues()
    alert_url = (
        f"{fakes.sentry.url}/organizations/acme/issues/{sentry_issue.record['id']}/"
        "?referrer=alert_email&environment=production"
    )
    repository = fakes.github.get_repository(repo)

    def count_created():
        links = sentry_issue.record["annotations"] if has_integration else sentry_issue.notes
        return len(repository.issues), len(repository.git.list_refs("refs/heads")), len(links)

    for is_approved in (False, False, True, True):
        run_workflow(hosts, alert_url, repo, is_approved=is_approved)
        assert count_created() == (2, 2, 2)
        assert len(questions) == is_approved  # Only the merge requires confirmation, once.
    assert [issue.state for issue in repository.issues.values()] == ["closed", "closed"]

    # The merged program runs, and so does not reopen the issue.
    run_git(tmp_path, "clone", "-q", clone_url, "deployed")
    deployed = run_program(tmp_path / "deployed", dsn)
    assert (deployed.returncode, deployed.stdout) == (0, "650\n")
    assert hosts.sentry.call("list_issues").startswith("No issue")


def test_fix_issue_prompt_names_only_available_tools(hosts):
    tools = [tool for host in vars(hosts).values() for tool in host.tools().values()]
    names = {name for tool in tools for name in (tool.name, *tool.input_schema["properties"])}
    (message,) = hosts.sentry.run(hosts.sentry.client.get_prompt, "fix_issue").messages
    mentioned = set(re.findall(r"\b[a-z]+(?:_[a-z]+)+\b", message.content.text))
    assert "create_pull_request" in mentioned
    assert mentioned - names == {"first_seen"}  # A value of sortBy.
