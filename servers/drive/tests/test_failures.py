import threading

import pytest

from toolcrib_drive import SERVER
from toolcrib_shared.testing import Wire, command_of, connect

from .fake import DROP_CONNECTION, TRUNCATE_BODY, ApiError, serve_fake_drive
from .samples import extract_content, extract_cursor, extract_ids


@pytest.mark.parametrize(
    "fault",
    [
        ApiError(403, "userRateLimitExceeded"),
        ApiError(403, "rateLimitExceeded"),
        ApiError(429, "rateLimitExceeded"),
        ApiError(503, "backendError"),
        DROP_CONNECTION,
    ],
)
def test_read_is_retried_after_transient_failure(fake, host, fault):
    file_id = fake.add_file("Plan")
    fake.faults["files.list"] = [fault, fault]
    assert extract_ids(host.call("search_drive")) == [file_id]


@pytest.mark.parametrize(
    ("error", "request_count", "message"),
    [
        (ApiError(403, "userRateLimitExceeded"), 4, "Wait a minute"),
        (ApiError(403, "dailyLimitExceeded"), 1, "quota"),
        (ApiError(403, "accessNotConfigured"), 1, "Enable the Google Drive API"),
        (ApiError(401, "authError"), 2, "toolcrib-drive login"),
    ],
)
def test_persistent_error_includes_a_hint(fake, host, error, request_count, message):
    fake.faults["files.get"] = [error] * 9
    assert message in host.refusal("read_drive_file", file=fake.add_file("Plan"))
    assert len(fake.requests) == request_count


def test_expired_page_token_asks_to_repeat_the_call(fake, host):
    fake.max_page_size = 1
    fake.add_file("A"), fake.add_file("B")
    cursor = extract_cursor(host.call("search_drive", limit=1))
    fake.faults["files.list"] = [ApiError(400, "invalid", "Invalid Value", "pageToken")]
    assert "Repeat the call without it" in host.refusal("search_drive", limit=1, cursor=cursor)


def test_incomplete_download_is_never_returned(fake, host):
    file_id = fake.add_file("Plan", content="first half, second half\n")
    fake.faults["files.export"] = [TRUNCATE_BODY] * 5
    assert "Cannot reach" in host.refusal("read_drive_file", file=file_id)
    assert (
        extract_content(host.call("read_drive_file", file=file_id)) == "first half, second half\n"
    )


def test_a_sign_in_service_that_is_down_is_not_a_revoked_login(tmp_path):
    with serve_fake_drive() as stopped_fake:
        arguments = stopped_fake.write_login(tmp_path / "login.json")
    with connect(SERVER, *arguments) as host:
        assert host.refusal("search_drive").startswith("Cannot reach Google's sign-in service")


def test_a_cancelled_move_is_not_sent_and_the_next_call_works(fake, tmp_path):
    file_id, arrived, release = fake.add_file("Plan"), threading.Event(), threading.Event()
    fake.faults["files.get"] = [lambda: (arrived.set(), release.wait(60))]
    with Wire(
        command_of(SERVER, *fake.write_login(tmp_path / "login.json"), "--allow-write")
    ) as wire:
        arguments = {"file": file_id, "name": "New"}
        request = wire.send_request("tools/call", name="move_drive_file", arguments=arguments)
        assert arrived.wait(60)
        wire.send({"method": "notifications/cancelled", "params": {"requestId": request}})
        wire.request("ping")
        release.set()
        assert "Plan | doc" in wire.call("search_drive")["content"][0]["text"]
    assert fake.list_requests("files.update") == []
