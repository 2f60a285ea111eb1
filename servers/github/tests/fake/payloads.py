"""Response payloads with every field that GitHub's OpenAPI description requires."""

import zlib

_USER_URLS = (
    "avatar events followers following gists html organizations received_events repos starred "
    "subscriptions"
)
_REPOSITORY_URLS = (
    "archive assignees blobs branches collaborators comments commits compare contents contributors "
    "deployments downloads events forks git_commits git_refs git_tags hooks issue_comment "
    "issue_events issues keys labels languages merges milestones notifications pulls releases "
    "stargazers statuses subscribers subscription tags teams trees git ssh svn"
)
_REPOSITORY_COUNTS = (
    "forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count "
    "network_count subscribers_count"
)
_REPOSITORY_FLAGS = (
    "has_downloads has_projects has_wiki has_pages has_discussions archived disabled"
)


def fill_fields(names, value):
    return dict.fromkeys(names.split(), value)


def build_urls(base, names):
    return {"url": base} | {f"{name}_url": f"{base}/{name}" for name in names.split()}


def build_links(base, names):
    return {"_links": {name: {"href": f"{base}/{name}"} for name in names.split()}}


def build_ids(number):
    return {"id": number, "node_id": f"N_{number}"}


def build_entity(item):
    return build_ids(item.id) | fill_fields("created_at updated_at", item.created_at)


def build_authored(item):
    association = "OWNER" if item.user == "developer" else "NONE"
    return build_entity(item) | {"user": build_user(item.user), "author_association": association}


def build_user(login):
    if login is None:
        return None
    fields = {"login": login, "gravatar_id": "", "site_admin": False, "type": "User"}
    return (
        fields
        | build_ids(zlib.crc32(login.encode()))
        | build_urls(f"https://x.example/{login}", _USER_URLS)
    )


def build_repository(repo):
    return {
        **build_entity(repo),
        **build_urls(repo.url, _REPOSITORY_URLS),
        **fill_fields(_REPOSITORY_COUNTS, 0),
        **fill_fields(_REPOSITORY_FLAGS, False),
        **fill_fields("homepage language license mirror_url", None),
        **({"source": build_repository(repo.source)} if repo.parent else {}),
        "name": repo.name,
        "full_name": repo.full_name,
        "owner": build_user(repo.owner),
        "private": repo.private,
        "description": repo.description,
        "fork": bool(repo.parent),
        "html_url": repo.html_url,
        "clone_url": repo.clone_url,
        "default_branch": "main",
        "has_issues": True,
        "pushed_at": repo.created_at,
        "permissions": {"admin": False, "pull": True, "push": repo.can_push},
    }


def build_label(repo, name):
    fields = {"name": name, "color": "ededed", "default": False, "description": ""}
    return (
        fields
        | build_ids(1)
        | build_urls(f"{repo.url}/labels/1", "")
        | fill_fields("archived_at archived_by", None)
    )


def build_milestone(repo, number):
    states = [issue.state for issue in repo.issues.values() if issue.milestone == number]
    return {
        **build_ids(number),
        **build_urls(f"{repo.url}/milestones/{number}", "labels html"),
        **fill_fields("creator description due_on closed_at", None),
        "number": number,
        "state": "open",
        "open_issues": states.count("open"),
        "closed_issues": states.count("closed"),
        **repo.milestones[number - 1],
    }


def build_issue_or_pull(repo, item):
    return {
        **build_authored(item),
        "html_url": f"{repo.html_url}/{'pull' if item.head else 'issues'}/{item.number}",
        "number": item.number,
        "title": item.title,
        "body": item.body,
        "state": item.state,
        "locked": False,
        "closed_at": item.closed_at,
        "labels": [build_label(repo, name) for name in item.labels],
        "assignee": build_user(next(iter(item.assignees), None)),
        "assignees": [build_user(name) for name in item.assignees],
        "milestone": item.milestone and build_milestone(repo, item.milestone),
    }


def build_issue(repo, item):
    fields = build_urls(f"{repo.url}/issues/{item.number}", "comments events labels")
    fields |= build_issue_or_pull(repo, item) | {"repository_url": repo.url}
    fields |= {"comments": len(item.comments), "state_reason": item.state_reason}
    fields["closed_by"] = build_user(item.closed_by)
    if item.head:
        pull = build_urls(f"{repo.url}/pulls/{item.number}", "diff html patch")
        fields["pull_request"] = pull | {"merged_at": item.closed_at if item.merged else None}
        fields["draft"] = item.draft
    return fields


def build_commit(repo, commit):
    url = f"{repo.url}/commits/{commit.sha}"
    signature = {"name": commit.name, "email": commit.email, "date": commit.date}
    git_commit = fill_fields("author committer", signature) | {
        "message": commit.message.rstrip("\n"),
        "url": url,
    }
    return {
        **build_urls(url, "html comments"),
        **fill_fields("author committer", None),
        **fill_fields("sha node_id", commit.sha),
        "commit": git_commit | {"comment_count": 0, "tree": {"sha": commit.tree, "url": url}},
        "parents": [{"sha": sha} | build_urls(url, "html") for sha in commit.parents.split()],
    }


def build_changed_file(repo, file):
    return file | fill_fields("blob_url raw_url contents_url", repo.url)
