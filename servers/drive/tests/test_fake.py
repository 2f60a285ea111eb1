"""The fake must reject the requests that Google would reject."""

import httpx
import pytest

from .fake import READ_SCOPE, WRITE_SCOPE, serve_fake_drive

LIST = "/drive/v3/files?pageSize=9&fields=files(id)&q="


@pytest.mark.parametrize(
    ("verb", "path", "body"),
    [
        ("GET", "/drive/v3/file", None),
        ("GET", "/drive/v3/files/root?alt=json&fields=id&supportAllDrives=true", None),
        ("GET", "/drive/v3/files/root?alt=json&fields=title", None),
        ("GET", "/drive/v3/files/root?alt=json&fields=owners(email)", None),
        ("GET", "/drive/v3/files/root/comments?pageSize=9", None),
        ("GET", "/drive/v3/drives?pageSize=101&fields=drives(id)", None),
        ("GET", LIST + "budget", None),
        ("GET", LIST + "name contains 'it's'", None),
        ("GET", LIST + "name contains 'a\\'", None),
        ("GET", LIST + "fullText = 'a'", None),
        ("GET", LIST + "fullText contains 'a'&orderBy=name", None),
        ("GET", LIST + "trashed = false&corpora=everything", None),
        ("PATCH", "/drive/v3/files/root?fields=id", {"title": "a"}),
        ("PATCH", "/drive/v3/files/root?fields=id", {"size": "1"}),
        ("PATCH", "/drive/v3/files/root?fields=id", {"trashed": "true"}),
    ],
)
def test_invalid_request_is_recorded_as_a_violation(verb, path, body):
    with serve_fake_drive() as fake:
        fake.tokens["token"] = WRITE_SCOPE
        headers = {"Authorization": "Bearer token"}
        response = httpx.request(verb, fake.url + path, json=body, headers=headers, verify=False)
    assert response.status_code == 400
    assert len(fake.violations) == 1


def test_a_read_only_token_reads_and_cannot_write(fake):
    fake.tokens["token"] = READ_SCOPE
    with httpx.Client(base_url=fake.url, headers={"Authorization": "Bearer token"}) as client:
        assert client.get(LIST + "name contains 'it\\'s'").json() == {"files": []}
        assert client.patch("/drive/v3/files/root", json={"name": "a"}).status_code == 403
