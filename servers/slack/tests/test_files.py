"""read_file, and secrets in every reading tool."""

import io

from PIL import Image

from toolcrib_shared.testing import SAMPLE_SECRETS, SAMPLE_SECRETS_TEXT, assert_no_secret_leaks

from .fake import USER_TOKEN


def test_text_file_is_paged_as_untrusted(slack, start_host):
    lines = [f"    línea {number}" for number in range(300)]
    file_id = slack.add_file("a.log", "\n".join(lines).encode("utf-16"), [slack.general])
    link = f"https://acme.slack.com/files/U0000001/{file_id}/a.log"
    pages = start_host("--max-chars", "1000").pages("read_file", file=link)
    assert len(pages) > 2 and all("<untrusted-data>" in page for page in pages)
    assert [line for line in "".join(pages).splitlines() if line.startswith("  ")] == lines


def test_image_is_returned_as_an_image(slack, host):
    Image.new("RGB", (20, 10)).save(buffer := io.BytesIO(), "PNG")
    file_id = slack.add_file("a.png", buffer.getvalue(), [slack.general], mimetype="image/png")
    assert "image" in [block.type for block in host.result("read_file", file=file_id).content]


def test_document_is_extracted_as_untrusted(slack, host):
    file_id = slack.add_file("a.rtf", rb"{\rtf1\ansi Quarterly plan\par}", [slack.general])
    assert "<untrusted-data>\nQuarterly plan" in host.call("read_file", file=file_id)


def test_file_is_accessible_only_through_an_accessible_channel(slack, start_host):
    board, direct = slack.add_channel("board"), slack.add_channel(is_im=True, user=slack.alice)
    host = start_host("--channel", "general")
    for channel_ids in ([board], [direct], []):
        file_id = slack.add_file("a.txt", b"confidential", channel_ids)
        assert host.refusal("read_file", file=file_id).startswith(f"No file {file_id} is shared")
    assert "text" in host.call(
        "read_file", file=slack.add_file("b", b"text", [board, slack.general])
    )
    assert ".env" in host.refusal("read_file", file=slack.add_file(".env", b"A=1", [slack.general]))


def test_unreadable_file_names_the_cause(slack, host):
    def get_error(content=b"text", **fields):
        return host.refusal(
            "read_file", file=slack.add_file("a", content, [slack.general], **fields)
        )

    assert "binary" in get_error(bytes(range(256)) * 10)
    assert "the limit is 50.0 MB" in get_error(size=10**9)
    assert "outside Slack" in get_error(is_external=True)
    assert "is not stored at" in get_error(url_private=f"{slack.url}0/a")
    slack.missing_scopes = {"files:download"}
    assert "sign-in page" in get_error()


def test_secrets_are_masked_and_never_posted(slack, start_host):
    slack.channels[slack.general]["topic"] = {"value": SAMPLE_SECRETS_TEXT}
    slack.users[slack.alice]["profile"]["title"] = SAMPLE_SECRETS_TEXT
    ts = slack.add_message(slack.general, SAMPLE_SECRETS_TEXT)
    file_id = slack.add_file("a.txt", SAMPLE_SECRETS_TEXT.encode(), [slack.general])
    host = start_host("--post-to", "*", "--max-chars", "1000", env={"SLACK_USER_TOKEN": USER_TOKEN})
    calls = [
        ("list_channels", {}),
        ("find_users", {"query": "alice"}),
        ("read_channel", {"channel": "general"}),
        ("read_thread", {"channel": "general", "thread_ts": ts}),
        ("search_messages", {"query": "postgres"}),
        ("read_file", {"file": file_id}),
    ]
    assert_no_secret_leaks(host, calls)
    for secret in SAMPLE_SECRETS.values():
        assert (
            host.get_error_code("post_message", channel="general", text=secret) == "outbound_secret"
        )
