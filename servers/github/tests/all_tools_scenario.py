"""One repeatable call of every tool, in a valid order. The benchmark also uses it."""

from itertools import count

from .fake import Comment, Review, Thread
from .fake.model import Job
from .job_logs import EXIT_LINE, build_job, generate_passing_lines


def seed_scenario(github, scale=1):
    """Seed acme/site. Map each tool to a function that prepares a call's arguments."""
    files = {f"src/part{n}.py": "def part():\n    return 1\n" * 20 for n in range(10 * scale)}
    files |= {".github/workflows/ci.yml": "on: push\n", "long.py": "value = 1\n" * 500 * scale}
    site = github.add_repository("acme/site", files, alerts=3 * scale)
    comments = [Comment("A remark of ordinary length. " * 8) for _ in range(5 * scale)]
    issue = site.add_issue("Crash at start", body="It crashes.", labels=["bug"], comments=comments)
    site.labels = {f"area/{n}": "A part of the product" for n in range(10 * scale)}
    child = site.add_issue("A part of it")
    change = {path: text.replace("1", "2") for path, text in files.items() if "src/" in path}
    threads = [Thread("src/part0.py", 2, [Comment("Why?")]) for _ in range(2 * scale)]
    pull = site.add_pull("Return two", "fix", change, user="contributor", threads=threads)
    pull.reviews.append(Review("APPROVED", "Good."))
    for n in range(30 * scale):
        github.add_notification(site, site.add_issue(f"Issue number {n} of ordinary length"))
    lines = [*generate_passing_lines(5000 * scale), "error: it broke", EXIT_LINE]
    run = site.add_run(build_job(("make", "failure", lines)), branch="fix")
    next_id = map(str, count()).__next__

    def create_branch():
        site.git.commit_files(name := f"topic{next_id()}", {name: "x"})
        return name

    def create_pull():
        return site.add_pull("Topic", create_branch()).number

    def prepare_merge():
        number = create_pull()
        return {"pull_number": number, "sha": site.git.get_branch_sha(site.get_issue(number).head)}

    def prepare_thread():
        threads[0].is_resolved = False
        return {"thread_id": threads[0].node_id}

    def prepare_pending_review():
        pull.reviews.append(Review("PENDING", "A draft."))
        return on_pull | {"event": "COMMENT"}

    def prepare_edits():
        added = [{"path": f"new/{n}.txt", "content": next_id()} for n in range(3 * scale)]
        edit = {"old_text": "on:", "new_text": f"# {next_id()}\non:"}
        return {"files": [*added, {"path": ".github/workflows/ci.yml", "edits": [edit]}], **commit}

    commit = {"branch": "main", "message": "Change"}
    on_issue, on_pull = {"issue_number": issue.number}, {"pull_number": pull.number}
    link = on_issue | {"sub_issue_number": child.number}
    inline = [{"path": "src/part0.py", "line": 2, "body": "Why?"}]
    repository_calls = {
        "fork_repository": lambda: {"organization": f"team{next_id()}"},
        "create_branch": lambda: {"branch": f"new{next_id()}"},
        "list_branches": {},
        "get_file_contents": {"path": "long.py"},
        "create_or_update_file": lambda: {"path": "a.txt", "content": next_id(), **commit},
        "push_files": prepare_edits,
        "list_commits": {},
        "get_commit": {"sha": "fix"},
        "compare_commits": {"base": "main", "head": "fix"},
        "create_issue": lambda: {"title": f"New {next_id()}", "labels": ["bug"]},
        "get_issue": on_issue,
        "list_issues": {},
        "update_issue": lambda: on_issue | {"add_labels": [f"label{next_id()}"]},
        "add_issue_comment": lambda: on_issue | {"body": f"Remark {next_id()}"},
        "update_issue_comment": lambda: {"comment_id": comments[0].id, "body": next_id()},
        "list_labels": {},
        "create_pull_request": lambda: {"title": "Topic", "head": create_branch()},
        "get_pull_request": on_pull,
        "get_pull_request_diff": on_pull,
        "list_pull_requests": {},
        "update_pull_request": lambda: on_pull | {"title": f"Return two {next_id()}"},
        "update_pull_request_branch": lambda: {"pull_number": create_pull()},
        "merge_pull_request": prepare_merge,
        "create_pull_request_review": lambda: (
            on_pull | {"event": "COMMENT", "body": next_id(), "comments": inline}
        ),
        "finish_pending_review": prepare_pending_review,
        "list_workflows": {},
        "list_workflow_runs": {},
        "get_workflow_run": {"run_id": run.id},
        "get_job_logs": {"run_id": run.id},
        "rerun_workflow_run": {"run_id": run.id},
        "cancel_workflow_run": lambda: {"run_id": site.add_run(Job("build", None)).id},
        "run_workflow": {"workflow_id": "ci.yml"},
        "create_release": lambda: {"tag": f"v{next_id()}", "body": "Notes.", "draft": False},
        "list_tags": {},
        "list_releases": {},
        "get_release": {},
        "list_dependabot_alerts": {},
        "list_code_scanning_alerts": {},
        "list_secret_scanning_alerts": {},
        "add_sub_issue": link,
        "list_sub_issues": on_issue,
        "remove_sub_issue": link,
        "create_milestone": lambda: {"title": f"Goal {next_id()}", "due_on": "2030-01-31"},
        "update_milestone": lambda: {"milestone": 1, "description": next_id()},
        "list_milestones": {},
    }
    global_calls = {
        "get_me": {},
        "create_repository": lambda: {"name": f"made{next_id()}"},
        "search_code": {"q": "part repo:acme/site"},
        "search_repositories": {"query": "site"},
        "search_issues": {"q": "ordinary"},
        "reply_to_review_thread": lambda: {"thread_id": threads[0].node_id, "body": next_id()},
        "resolve_review_thread": prepare_thread,
        "list_notifications": {},
        "mark_notification_read": {"notification_id": min(github.notifications)},
    }
    scenario = {
        name: _bind_arguments(arguments, repo="acme/site")
        for name, arguments in repository_calls.items()
    }
    return scenario | {name: _bind_arguments(arguments) for name, arguments in global_calls.items()}


def _bind_arguments(arguments, **extra):
    return lambda: (arguments() if callable(arguments) else arguments) | extra
