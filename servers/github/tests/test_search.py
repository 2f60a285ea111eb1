import pytest

from toolcrib_github.api.allowlist import Allowlist
from toolcrib_github.api.search_query import build_issue_query

from .response_parsers import extract_untrusted


@pytest.mark.parametrize(
    ("globs", "query", "expected"),
    [
        ([], "Crash -is:pr", "is:issue Crash -is:pr"),
        ([], "Crash NOT is:issue", "is:pr Crash NOT is:issue"),
        ([], '"is:pr OR" main()', 'is:issue "is:pr OR" main()'),
        ([], "label:a OR label:b", "is:issue (label:a OR label:b)"),
        ([], "repo:a/b repo:a/c x OR y", "(repo:a/b OR repo:a/c) is:issue (x OR y)"),
        ([], "repo:a/b AND (x OR y) is:pr", "repo:a/b ((x OR y) is:pr)"),
        ([], "repo:a/b x OR repo:a/c y", "is:issue (repo:a/b x OR repo:a/c y)"),
        ([], 'label:"a (b)" OR x', 'is:issue (label:"a (b)" OR x)'),
        (["a/b", "c/*"], "x OR y", "(repo:a/b OR user:c) is:issue (x OR y)"),
        ([f"a/{n}" for n in range(6)], "x OR y", "user:a is:issue (x OR y)"),
    ],
)
def test_issue_query_has_a_type_and_scopes_that_apply_to_every_alternative(globs, query, expected):
    assert build_issue_query(query, Allowlist(globs)).text == expected


def test_boolean_search_covers_every_allowed_repository(connect_server, github):
    for name, label in {"one": "bug", "two": "crash", "hidden": "bug"}.items():
        repo = github.add_repository(f"acme/{name}")
        repo.add_issue("Match", labels=[label])
        repo.add_issue("Other", labels=["docs"])
    with connect_server("--repo", "acme/one", "--repo", "acme/two") as host:
        rows = extract_untrusted(host.call("search_issues", q="label:bug OR label:crash"))
        assert [row.split()[0] for row in rows.splitlines()] == ["acme/one#1", "acme/two#1"]
        assert "acme/one#1" in host.call("search_issues", q="Match -is:pr")
        assert "outside" in host.refusal("search_issues", q="x OR (repo:acme/hidden y)")


@pytest.mark.parametrize("query", ["/ma.n/", "symbol:main", "main path:*.py"])
def test_code_search_rejects_syntax_that_only_the_website_supports(host, github, query):
    assert "GitHub's API has no" in host.refusal("search_code", q=query)
    assert not github.exchanges
