"""Masking of secrets in results, restoring them on write-back, and outbound checks."""

import asyncio
import json
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolcrib_shared import (
    Mark,
    Page,
    ToolError,
    around,
    clipped,
    find_secrets,
    mask_secret_bytes,
    mask_secrets,
    prepare_upload,
    reject_outbound_secrets,
    restore_secrets,
    unmask_secrets,
)
from toolcrib_shared.redaction.detection import SECRET_KINDS
from toolcrib_shared.redaction.masking import Redactor
from toolcrib_shared.testing import (
    SAMPLE_SECRETS,
    SAMPLE_SECRETS_TEXT,
    FakeResponse,
    connect,
    find_leaked_fragments,
    serve_fake,
)
from toolcrib_shared.upstream import Upstream

from .example_server import SERVER

TOKEN, KEY, URL = (SAMPLE_SECRETS[k] for k in ("github-token", "private-key", "url-password"))
KEY_LINES = KEY.split("\n")
documents = st.lists(
    st.sampled_from(
        [*SAMPLE_SECRETS.values(), KEY, "x" * 700, "é", "http://a:1/b", "word " * 90]
    ).flatmap(lambda text: st.sampled_from([" ", "\n", "\r\n", '", "']).map(text.__add__)),
    max_size=25,
).map("".join)


def test_samples_cover_every_kind():
    assert SAMPLE_SECRETS.keys() == SECRET_KINDS - {"credential"}


@pytest.mark.parametrize("kind", SAMPLE_SECRETS)
@pytest.mark.parametrize("template", ["{}", 'é = "{}"', "a\\n{}\\n", "x%3D{}", "\x1b[32m{}\x1b[0m"])
def test_each_format_is_masked_by_kind(kind, template):
    text = template.format(SAMPLE_SECRETS[kind])
    masked = mask_secrets(text)
    assert f"[secret:{kind}:" in masked and not find_leaked_fragments(masked)
    assert masked.count("\n") == text.count("\n")
    assert restore_secrets(masked, text) == text


@pytest.mark.parametrize(
    "text",
    [
        "ghp_" + "x" * 36,
        "AKIAIOSFODNN7EXAMPLE",
        "xoxb-1234-your-bot-token-goes-here",
        "task-management-system-for-distributed-teams-of-any-size",
        "postgres://app:${PASSWORD}@db/shop",
        "postgres://app:$DB_PASSWORD@db/shop",
        "http://login-on-proxy:passwd-on-proxy@host http://user:pass%2Fword@host",
        "http://localhost:$PORT/@vite/client",
        "postgres://{user}:{password}@{host}",
        "postgres://user:password@localhost postgres://app:%s@db redis://:<password>@cache",
        "https://octocat@github.com/a https://example.com:8443/users/a@example.test",
        'HEADER = "-----BEGIN PRIVATE KEY-----"\nFOOTER = "-----END PRIVATE KEY-----"',
        "-----BEGIN RSA PRIVATE KEY-----\nMIIEow...\n-----END RSA PRIVATE KEY-----",
        KEY.replace("PRIVATE", "PUBLIC"),
        'password = "k3J9x0Qm2LzP7w"',
    ],
)
def test_placeholders_and_ordinary_text_are_not_masked(text):
    assert mask_secrets(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://me:s3cr/et9@host/x.git", "https://me:MASK@host/x.git"),
        ("redis://:p@ss(w0rd@cache:6379/0", "redis://:MASK@cache:6379/0"),
        ("https://ghp_abcdef123@host/x", "https://MASK@host/x"),
        (f"https://x-access-token:{TOKEN}@host", "https://x-access-token:MASK@host"),
        (f"https://{TOKEN}:x-oauth-basic@host", "https://MASK:x-oauth-basic@host"),
        (
            "jdbc:mysql://db/a?user=a&password=k3J9x0Qm&b=1",
            "jdbc:mysql://db/a?user=a&password=MASK&b=1",
        ),
    ],
)
def test_only_the_credential_in_a_url_is_replaced(text, expected):
    assert re.sub(r"\[secret:.*?\]", "MASK", mask_secrets(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"private_key": KEY + "\n"}),
        KEY.replace("\n", " "),
        KEY.replace("\n", "\r\n    "),
        "".join(f'    "{line}\\n" +\n' for line in KEY_LINES),
        "".join(f"{number}\t{line}\n" for number, line in enumerate(KEY_LINES, 98)),
        "".join(f"2026-01-08T10:00:00.1234567Z {line}\n" for line in KEY_LINES),
        "\n".join(KEY_LINES[:-1]),
        "\n".join(KEY_LINES[:3]),
        "\n".join(KEY_LINES[3:]),
        "\n".join(KEY_LINES[-2:]),
    ],
)
def test_private_key_is_masked_in_any_layout_or_excerpt(text):
    masked = mask_secrets(text)
    assert not find_leaked_fragments(masked) and "PRIVATE KEY-----" in masked
    assert restore_secrets(masked, text) == text


def test_private_key_in_a_diff_keeps_its_markers_and_masks():
    def add_markers(text):
        return "".join(f"+{line}\n" for line in text.split("\n"))

    assert mask_secrets(add_markers(KEY)) == add_markers(mask_secrets(KEY))


@given(documents)
def test_masking_is_idempotent_and_reversible(text):
    masked = mask_secrets(text)
    assert not find_leaked_fragments(masked)
    assert mask_secrets(masked) == masked == mask_secret_bytes(text.encode()).decode()
    assert restore_secrets(masked, text) == unmask_secrets(masked, text) == text


@settings(max_examples=50)
@given(documents, st.integers(7, 3000), st.booleans())
def test_pages_join_to_the_masked_text_however_the_source_is_split(text, chunk_chars, has_marks):
    def iter_pieces(start=0):
        for offset in range(start, len(text), chunk_chars):
            yield from [Mark(offset)] if has_marks else []
            yield text[offset : offset + chunk_chars]

    output, cursor = "", None
    while True:
        page = Page(1000, "call", cursor)
        result = page.fill(iter_pieces(*page.resume), exact=True)
        assert len(result) <= 1000
        footer = re.search(r'(\n\[Truncated mid-line|\[Truncated)\. .* cursor="(.*)"\]\Z', result)
        if not footer:
            break
        output, cursor = output + result[: footer.start()], footer[2]
    assert output + result == mask_secrets(text)


def test_excerpt_inside_a_key_is_masked_given_the_preceding_text():
    page = Page(1000)
    page.set_preceding_text("\n".join(KEY_LINES[:2]) + "\n")
    assert page.fill([f"3\t{KEY_LINES[2]}"]) == "3\t" + mask_secrets(KEY).split("\n")[2]


def test_truncation_helpers_never_expose_part_of_a_secret():
    line = f"{'a ' * 100}{TOKEN} {'b ' * 100}"
    for position in range(190, 250):
        assert not find_leaked_fragments(clipped(line, position) + around(line, position, 30))


def test_mask_is_stable_across_processes_and_differs_by_installation(monkeypatch, tmp_path):
    def mask_in_new_process():
        code = "import sys, toolcrib_shared as t; print(t.mask_secrets(sys.argv[1]), end='')"
        return subprocess.check_output([sys.executable, "-c", code, TOKEN], text=True)

    assert (mask := mask_in_new_process()) == mask_secrets(TOKEN)
    monkeypatch.setenv("TOOLCRIB_HOME", str(tmp_path))
    assert mask_in_new_process() != mask


@pytest.mark.parametrize(
    ("new", "old", "message"),
    [
        ("{token}", "", "is a mask"),
        ("{token}", URL, "is a mask"),
        ("[secret:github-token]", TOKEN, "is a mask"),
        ("PASSWORD={password}", URL, "would reveal"),
    ],
)
def test_misplaced_mask_is_rejected(new, old, message):
    password = re.search(r"\[.*\]", mask_secrets(URL))[0]
    with pytest.raises(ToolError, match=message):
        restore_secrets(new.format(token=mask_secrets(TOKEN), password=password), old)


def test_literal_mask_in_the_old_text_is_kept():
    old = "Masks look like [secret:github-token:0a1b2c3d].\n"
    assert restore_secrets(old + "More.", old) == old + "More."


def test_find_secrets_lists_kind_and_line():
    text = f"a\n{KEY}\n{TOKEN}"
    assert find_secrets(text) == [("private-key", 3), ("github-token", len(KEY_LINES) + 2)]


def test_upload_may_keep_an_existing_secret_but_not_add_one():
    with Redactor().activate():
        assert prepare_upload(mask_secrets(TOKEN) + "\nnew", TOKEN) == TOKEN + "\nnew"
        reject_outbound_secrets({"content": TOKEN})
        with pytest.raises(ToolError, match=r"a\.py contains a secret \(url-password\) on line 2"):
            prepare_upload(f"{TOKEN}\n{URL}", TOKEN, name="a.py")
    with pytest.raises(ToolError, match=r"files\[0\]\.content contains"):
        reject_outbound_secrets({"files": [{"content": TOKEN}]})


def test_upstream_sends_no_write_with_a_secret_or_a_mask():
    bodies = []

    async def get_headers():
        return {}

    async def send_requests(url):
        upstream = Upstream("Tracker", url, headers=get_headers, explain=str)
        for body in ({"json": {"body": URL}}, {"content": mask_secrets(URL)}, {"json": [TOKEN]}):
            with pytest.raises(ToolError, match="secret"):
                await upstream.request("POST", "/comments", **body)
        await upstream.request("POST", "/oauth", json={"refresh_token": TOKEN})
        await upstream.close()

    with (
        serve_fake(lambda request: bodies.append(request.parse_json()) or FakeResponse(200)) as url,
        Redactor(lambda: [TOKEN]).activate(),
    ):
        asyncio.run(send_requests(url))
    assert bodies == [{"refresh_token": TOKEN}]


def test_results_errors_resources_prompts_and_the_audit_log_are_masked(tmp_path):
    with connect(SERVER, "--max-chars", "1000", "--audit-log", tmp_path / "audit") as host:
        host.call("put", name=TOKEN, text=SAMPLE_SECRETS_TEXT)
        outputs = [
            host.call("echo", text=SAMPLE_SECRETS_TEXT),
            host.refusal("echo", text="", **{TOKEN: 1}),
            host.run(host.client.read_resource, f"example:///{TOKEN}").contents[0].text,
            host.run(host.client.list_resources),
            host.run(host.client.get_prompt, "review", {"name": SAMPLE_SECRETS_TEXT}),
            (tmp_path / "audit").read_text(),
        ]
    for output in map(str, outputs):
        assert "[secret:github-token:" in output and not find_leaked_fragments(output)


def test_show_secrets_disables_masking_except_of_the_servers_credential(tmp_path):
    (tmp_path / "token").write_text("the-servers-own-token")
    env = {"EXAMPLE_TOKEN_FILE": str(tmp_path / "token")}
    with connect(SERVER, "--show-secrets", env=env) as host:
        assert host.call("echo", text=SAMPLE_SECRETS_TEXT) == SAMPLE_SECRETS_TEXT
        assert host.call("echo", text="the-servers-own-token").startswith("[secret:credential:")
