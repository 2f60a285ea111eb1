"""Detection and redaction of credentials."""

import pytest

from toolcrib_shared import has_url_credentials, redact_url_credentials


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://ghp_abcdef123@host/x", "https://***@host/x"),
        ("git+HTTPS://token:x-oauth-basic@host/x", "git+HTTPS://***@host/x"),
        ("https://user:p@ss/word@example.com/a", "https://***@example.com/a"),
        ("https://u:" + "t" * 3000 + "@example.com/a", "https://***@example.com/a"),
        ("https://example.com:8443/a@b?token=x", "https://example.com:8443/a@b?token=***"),
        ("ssh://git:secret@example.com/a", "ssh://git:***@example.com/a"),
        ("redis://:p@ss@cache:6379/0", "redis://:***@cache:6379/0"),
        ("postgres://db/x?password=a&sslmode=off", "postgres://db/x?password=***&sslmode=off"),
        ("host=db password = 'a b' user=app", "host=db password = *** user=app"),
    ],
)
def test_redact_url_credentials_masks_the_credential(text, expected):
    assert redact_url_credentials(text, "***", conninfo=True) == expected
    assert has_url_credentials(text)


@pytest.mark.parametrize(
    "text",
    [
        "ssh://git@example.com:22/a",
        "postgresql://reader@db/shop",
        "https://shop.test:8443/users/a@example.test",
        "http://[::1]:8080/a@b",
        "https://example.com?email=a@example.test",
        '["http://localhost:80","a@example.test"]',
    ],
)
def test_url_without_credentials_is_unchanged(text):
    assert redact_url_credentials(text) == text
    assert not has_url_credentials(text)
