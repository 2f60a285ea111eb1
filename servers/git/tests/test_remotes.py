import shutil
import ssl
import subprocess

import pytest

from toolcrib_git import SERVER
from toolcrib_git.process.urls import redact_urls
from toolcrib_shared.testing import connect

from .http_remote import PASSWORD, USER, serve_repositories
from .temp_repository import TempRepository, find_backup_ref


def test_new_branch_is_pushed_over_http(repo, origin, host, home):
    origin.write_script("hooks/post-receive", "echo Open a pull request")
    with serve_repositories(origin.path.parent) as address:
        repo.git("remote", "set-url", "origin", f"http://{address}/project.git")
        host.call("git_create_branch", branch_name="fix", base_branch="origin/main", checkout=True)
        commit = repo.commit("Fix")
        assert "credential helper" in host.refusal("git_push")
        repo.git("config", "--global", "credential.helper", "store")
        (home / ".git-credentials").write_text(f"http://{USER}:{PASSWORD}@{address}\n")
        assert host.call("git_push") == (
            f"Pushed {commit[:9]} to origin/fix. It is now the upstream.\n"
            "remote: Open a pull request"
        )
        assert host.call("git_push") == f"origin/fix was already at {commit[:9]}."
    assert origin.get_commit_id("fix") == commit != origin.get_commit_id("main")
    assert "up to date with origin/fix" in host.call("git_status")
    repo.git("remote", "set-url", "origin", f"http://{USER}:{PASSWORD}@{address}/project.git")
    assert host.call("git_remote") == f"origin http://***@{address}/project.git"
    assert PASSWORD not in host.refusal("git_fetch")  # The remote has gone.


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_clone_and_push_over_https(origin, root, home, monkeypatch):
    key, certificate = home / "key", home / "certificate"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *options], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    monkeypatch.setenv("GIT_SSL_CAINFO", str(certificate))
    with serve_repositories(origin.path.parent, tls) as address, connect(SERVER, root) as host:
        url = f"https://{USER}:{PASSWORD}@{address}/project.git"
        assert PASSWORD not in host.call("git_clone", url=url, repo_path="new/copy", depth=1)
        commit = TempRepository(root / "new/copy").commit("More")
        host.call("git_push", repo_path="new/copy")
    assert origin.get_commit_id("main") == commit


def test_ssh_url_uses_configured_ssh_command(repo, origin, root, home, host):
    fake_ssh = TempRepository(home).write_script(
        "ssh", 'for last; do :; done; exec sh -c "git ${last#git-}"'
    )
    repo.git("config", "--global", "core.sshCommand", fake_ssh)
    host.call("git_clone", url=f"git@example.invalid:{origin.path}", repo_path="copy")
    assert TempRepository(root / "copy").get_commit_id() == repo.get_commit_id()


def test_branch_tracking_main_is_not_pushed_to_main(repo, origin, host):
    repo.git("switch", "-qc", "fix", "origin/main")
    commit = repo.commit("Fix")
    host.call("git_push")
    assert origin.get_commit_id("fix") == commit != origin.get_commit_id("main")
    host.call("git_tag", action="create", name="v1")
    host.call("git_push", tag="v1")
    assert origin.get_commit_id("refs/tags/v1") == commit


def test_fetch_and_pull_update_refs(repo, second_clone, host):
    assert host.call("git_fetch") == "Nothing new."
    theirs = second_clone.commit("Theirs", {"a": "a\n"})
    second_clone.git("push", "-q", "origin", "main", "main:topic", "main:refs/pull/7/head")
    assert "A a +1 -0" in host.call("git_pull")
    assert "topic -> origin/topic" in host.call("git_fetch")
    host.call("git_fetch", branch="pull/7/head")
    assert repo.get_commit_id() == repo.get_commit_id("origin/pull/7/head") == theirs
    host.call("git_checkout", branch_name="topic")
    assert "up to date with origin/topic" in host.call("git_status")


@pytest.mark.parametrize(
    ("setting", "mode", "parents"),
    [(None, "rebase", 1), (None, "merge", 2), ("true", None, 1), ("false", None, 2)],
)
def test_pull_of_diverged_branch_follows_mode_or_config(
    repo, second_clone, host, setting, mode, parents
):
    second_clone.commit("Theirs", {"a": "a\n"})
    second_clone.git("push", "-q")
    repo.commit("Ours", {"b": "b\n"})
    assert "Use git_pull" in host.refusal("git_push")
    assert "1 ahead of and 1 behind" in host.refusal("git_pull")
    if setting:
        repo.git("config", "pull.rebase", setting)
    host.call("git_pull", mode=mode)
    assert len(repo.get_commit_id("HEAD^@").split()) == parents
    host.call("git_push")


@pytest.mark.parametrize("legacy", [False, True])
def test_force_push_asks_and_uses_lease(repo, origin, second_clone, root, legacy):
    questions, responses = [], [False, True, True]
    repo.git("switch", "-qc", "fix")
    first = repo.commit("First try")
    repo.git("push", "-q", "-u", "origin", "fix")
    repo.git("commit", "-q", "--amend", "--allow-empty", "-m", "Second try")

    def confirm(question):
        questions.append(question)
        return responses.pop(0)

    with connect(SERVER, root, confirm=confirm, legacy=legacy) as host:
        assert "declined" in host.refusal("git_push", force=True)
        assert origin.get_commit_id("fix") == first
        assert "origin/fix" in questions[0] and "1 commit from it:" in questions[0]
        assert repo.get_commit_id(find_backup_ref(host.call("git_push", force=True))) == first
        assert origin.get_commit_id("fix") == repo.get_commit_id()
        second_clone.git("pull", "-q", "origin", "fix")
        theirs = second_clone.commit("Unseen")
        second_clone.git("push", "-q", "origin", "HEAD:fix")
        assert "has moved" in host.refusal("git_push", force=True)
        assert origin.get_commit_id("fix") == theirs


def test_default_branch_is_never_force_pushed(repo, origin, host, tmp_path):
    repo.git("push", "-q", "origin", "main:trunk")
    origin.git("symbolic-ref", "HEAD", "refs/heads/trunk")
    assert "default branch" in host.refusal("git_push", remote_branch="trunk", force=True)
    origin.git("symbolic-ref", "HEAD", "refs/heads/unborn")
    assert "default branch" in host.refusal("git_push", force=True)
    other = TempRepository.create(tmp_path / "other.git", "--bare", "-b", "stable")
    repo.git("push", "-q", other.path, "main:stable")
    repo.git("config", "remote.origin.pushurl", other.path)
    assert "default branch" in host.refusal("git_push", remote_branch="stable", force=True)


@pytest.mark.parametrize("name", ["+main", ":main", "main:other", "--force", "refs/heads/*", "*"])
def test_refspec_syntax_in_names_is_rejected(repo, origin, host, name):
    before = origin.git("for-each-ref")
    repo.git("commit", "-q", "--amend", "-m", "Rewritten")
    for argument in ("branch", "remote_branch", "tag"):
        assert "is not a valid" in host.refusal("git_push", **{argument: name})
    assert "is not a valid" in host.refusal("git_fetch", branch=name)
    assert "no remote" in host.refusal("git_push", remote=name)
    assert origin.git("for-each-ref") == before


def test_remote_urls_are_validated(repo, origin, root, host):
    rejected_urls = [
        "ext::true",
        "http://127.0.0.1:1/x",
        "git://127.0.0.1:1/x",
        "ssh://-oX=y/x",
        "-h:x",
    ]
    for url in rejected_urls:
        assert "must be an https or ssh URL" in host.refusal("git_clone", url=url, repo_path="copy")
        assert "must be an https" in host.refusal("git_remote", action="add", name="x", url=url)
    for url in (str(origin.path), origin.path.as_uri(), "../remotes/project.git"):
        assert "outside the allowed" in host.refusal("git_clone", url=url, repo_path="copy")
        assert "outside the" in host.refusal("git_remote", action="set_url", name="origin", url=url)
    assert "no remote" in host.refusal("git_push", remote=str(origin.path))
    bare = TempRepository.create(root / "shared.git", "--bare")
    host.call("git_remote", action="add", name="shared", url="shared.git")
    host.call("git_push", remote="shared")
    assert bare.get_commit_id("main") == repo.get_commit_id()
    assert str(bare.path) in host.call("git_remote", action="remove", name="shared")
    assert "into " + str(root / "shared") in host.call("git_clone", url="shared.git")


def test_bare_remote_with_hooks_or_alternates_is_rejected(repo, origin, root, host):
    bare = TempRepository.create(root / "shared.git", "--bare")
    add = {"action": "add", "name": "shared", "url": "shared.git"}
    alternates_file = bare.write_file("objects/info/alternates", f"{origin.path}/objects\n")
    assert "another directory" in host.refusal("git_remote", **add)
    alternates_file.unlink()
    hook = bare.write_script("hooks/pre-receive", "true")
    assert "hooks/pre-receive" in host.refusal("git_remote", **add)
    hook.unlink()
    host.call("git_remote", **add)
    bare.git("config", "core.alternateRefsCommand", "true")
    assert "core.alternaterefscommand" in host.refusal("git_push", remote="shared")


@pytest.mark.parametrize(
    ("url", "output"),
    [
        ("https://token@example.com/a", "https://***@example.com/a"),
        ("https://user:p@ss/word@example.com/a", "https://***@example.com/a"),
        ("https://example.com:8443/a@b?token=x", "https://example.com:8443/a@b?token=***"),
        ("https://u:" + "t" * 3000 + "@example.com/a", "https://***@example.com/a"),
        ("ssh://git@example.com:22/a", "ssh://git@example.com:22/a"),
        ("ssh://git:secret@example.com/a", "ssh://git:***@example.com/a"),
    ],
)
def test_url_credentials_are_redacted(url, output):
    assert redact_urls(url) == output


def test_reflog_redacts_passwords(repo, host):
    repo.commit("Pulled", GIT_REFLOG_ACTION=f"pull https://{USER}:{PASSWORD}@example.com/a")
    assert "pull https://***@example.com/a" in host.call("git_reflog")
