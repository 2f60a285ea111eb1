"""Search by keywords, the common qualifiers and, in advanced search, boolean operators."""

import re
import shlex
from functools import partial

from . import payloads
from .http import HttpError, Router

route = Router()


def _parse_query(github, request):
    """Return the repositories to search, the keywords and all terms."""
    terms = shlex.split(request.query["q"].lower())
    scopes = {term for term in terms if term.startswith(("repo:", "user:", "org:"))}
    repos = [
        repo
        for name, repo in github.repositories.items()
        if not scopes or scopes & {f"repo:{name}", f"user:{repo.owner}", f"org:{repo.owner}"}
    ]
    return repos, [term for term in terms if ":" not in term], terms


def _build_results(request, matches, serialize, **more):
    if (int(request.query.get("page", 1)) - 1) * int(request.query.get("per_page", 30)) >= 1000:
        raise HttpError(422, "Only the first 1000 search results are available")
    envelope = {"total_count": len(matches), "incomplete_results": False, **more}
    return request.paginate_items(
        matches[:1000],
        lambda page_items: envelope | {"items": page_items},
        lambda x: serialize(*x) | {"score": 1.0},
    )


def _contains_words(words, *texts):
    text = " ".join(filter(None, texts)).lower()
    return all(word in text for word in words)


@route("GET /search/repositories")
def search_repositories(github, request):
    repos, words, terms = _parse_query(github, request)
    repos = [repo for repo in repos if not repo.parent or "fork:true" in terms]
    matches = [(repo,) for repo in repos if _contains_words(words, repo.name, repo.description)]
    return _build_results(request, matches, payloads.build_repository)


def _matches_term(repo, issue, term):
    if term.startswith("-"):
        return not _matches_term(repo, issue, term[1:])
    qualifier, colon, value = term.lower().partition(":")
    if not colon:
        return _contains_words([qualifier], issue.title, issue.body)
    values = {
        "repo": [repo.full_name.lower()],
        "user": [repo.owner],
        "org": [repo.owner],
        "label": issue.labels,
        "is": [issue.state, *(["pr", "pull-request"] if issue.head else ["issue"])],
    }
    return value in values.get(qualifier, [value])


def _evaluate_expression(tokens, matches_term):
    """Consume `tokens` up to a closing parenthesis. A space means AND, which precedes OR."""
    alternatives = [True]
    while (token := next(tokens, ")")) != ")":
        if token == "OR":
            alternatives.append(True)
        elif token == "(":
            alternatives[-1] &= _evaluate_expression(tokens, matches_term)
        elif token != "AND":
            alternatives[-1] &= matches_term(token)
    return any(alternatives)


@route("GET /search/issues")
def search_issues(github, request):
    repos, _, terms = _parse_query(github, request)
    tokens = shlex.split(re.sub("[()]", r" \g<0> ", request.query["q"]))
    if not {"is:issue", "is:pr", "is:pull-request"} & set(tokens):
        raise HttpError(422, "Query must include 'is:issue' or 'is:pull-request'")
    if request.query.get("advanced_search") == "true":
        repos = github.repositories.values()
    else:  # Repeated scopes are alternatives, and every other term must match, even "or".
        tokens = [term for term in terms if not term.startswith(("repo:", "user:", "org:"))]
    matches = [
        (repo, issue)
        for repo in repos
        for issue in repo.issues.values()
        if _evaluate_expression(iter(tokens), partial(_matches_term, repo, issue))
    ]

    def serialize_match(repo, issue):
        return payloads.build_issue(repo, issue) | {"body": issue.body or ""}

    return _build_results(request, matches, serialize_match, search_type="lexical")


@route("GET /search/code")
def search_code(github, request):
    repos, words, _ = _parse_query(github, request)
    outputs = (
        (repo, repo.git.try_run("grep", "-IiFz", "--max-count=1", "-e", words[0], "main") or "")
        for repo in repos
    )
    matches = [
        (repo, *line.split("\0")) for repo, out in outputs for line in out.split("\n") if line
    ]

    def serialize_match(repo, name, line):
        path = name.removeprefix("main:")
        fields = {
            "name": path,
            "path": path,
            "sha": "",
            "repository": payloads.build_repository(repo),
        }
        if "text-match" in request.headers["Accept"]:
            fields["text_matches"] = [{"property": "content", "fragment": line}]
        return fields | payloads.build_urls(repo.url, "git html")

    return _build_results(request, matches, serialize_match)
