"""The upstream client, on a scripted transport."""

import asyncio
import io

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcrib_shared import ReadOnlyError, ToolError
from toolcrib_shared.addresses import secure_url, url_path
from toolcrib_shared.upstream import Refused, Reply, UnclearOutcome, Upstream, client, responses


class Service:
    """Returns these responses in order, and records the requests."""

    def __init__(self, *script, **options):
        self.responses, self.requests = list(script), []

        async def headers():
            return {"Authorization": "Bearer token"}

        self.upstream = Upstream(
            "Example",
            "https://api.example",
            headers=headers,
            explain=lambda reply: f"HTTP {reply.status}",
            transport=httpx.MockTransport(self.handle_request),
            **options,
        )

    async def handle_request(self, request):
        self.requests.append(request)
        reply = self.responses.pop(0)
        if isinstance(reply, Exception):
            raise reply
        return await reply() if callable(reply) else reply

    def __call__(self, method="GET", **options):
        return asyncio.run(self.upstream.request(method, "/a", **options))


def build_redirect(status, location):
    return httpx.Response(status, headers={"Location": location})


pytestmark = pytest.mark.usefixtures("no_retry_delay")


def test_a_read_is_retried():
    rate_limited = httpx.Response(429, headers={"Retry-After": "0"})
    service = Service(
        httpx.Response(502), httpx.ReadError(""), rate_limited, httpx.Response(200, json=[1])
    )
    assert service().json() == [1]


def test_a_long_rate_limit_is_reported_without_retry():
    with pytest.raises(Refused, match="HTTP 429"):
        Service(httpx.Response(429, headers={"Retry-After": "60"}))()


@pytest.mark.parametrize("failure", [httpx.Response(502), httpx.ReadError("reset")])
def test_a_write_is_never_sent_twice(failure):
    service = Service(failure, httpx.Response(201))
    with pytest.raises(UnclearOutcome):
        service("POST", json={})
    assert len(service.requests) == 1


def test_a_read_times_out(monkeypatch):
    monkeypatch.setattr(client, "REQUEST_TIMEOUT_SECONDS", 0.01)
    with pytest.raises(ToolError, match="did not respond"):
        Service(lambda: asyncio.sleep(60))()


def test_an_unchanged_response_comes_from_the_cache():
    first = httpx.Response(200, json=1, headers={"ETag": '"v"', "Date": "then", "Link": "more"})
    service = Service(first, httpx.Response(304, headers={"Date": "now"}))
    assert service().json() == (again := service()).json() == 1
    assert (again.headers["date"], again.headers["link"]) == ("now", "more")
    assert service.requests[1].headers["If-None-Match"] == '"v"'


def test_a_discarded_or_oversized_response_is_not_cached(monkeypatch):
    monkeypatch.setattr(responses, "MAX_CACHE_BYTES", 10_000)
    sizes = (1, 1, 20_000, 1)
    service = Service(*(httpx.Response(200, text="x" * n, headers={"ETag": '"v"'}) for n in sizes))
    service.upstream.discard_cached(service())
    for _ in range(3):
        service()
    assert ["If-None-Match" in r.headers for r in service.requests] == [False, False, True, False]


@pytest.mark.parametrize("part", [{"json": "\ud83d"}, {"params": {"q": "x" * 100_000}}])
def test_an_invalid_request_is_a_tool_error(part):
    with pytest.raises(ToolError, match="cannot be sent to Example"):
        Service()("POST", **part)


def test_the_token_follows_only_same_origin_redirects():
    external_redirect = build_redirect(302, "https://files.example/x")
    service, file = (
        Service(build_redirect(301, "/b"), external_redirect, httpx.Response(200, text="log")),
        io.BytesIO(),
    )
    assert service(into=file).body == b"" and file.read() == b"log"
    assert ["authorization" in r.headers for r in service.requests] == [True, True, False]


@pytest.mark.parametrize(
    ("method", "reply"),
    [
        ("GET", build_redirect(302, "http://api.example/a")),
        ("POST", build_redirect(307, "https://other.example/a")),
        ("POST", build_redirect(302, "/b")),
    ],
)
def test_an_unsafe_redirect_is_not_followed(method, reply):
    with pytest.raises(ToolError, match="not followed"):
        Service(reply)(method)


def test_check_redirect_can_reject_a_redirect():
    async def reject_redirect(url):
        raise ToolError(f"not {url}")

    with pytest.raises(ToolError, match=r"not https://api\.example/b"):
        Service(build_redirect(307, "/b"), check_redirect=reject_redirect)("POST")


def test_read_only_client_sends_no_write():
    service = Service(httpx.Response(200, json=1), read_only=True)
    with pytest.raises(ReadOnlyError):
        service("POST")
    assert service("POST", is_read=True).json() == 1 and len(service.requests) == 1


def test_rate_limited_write_is_resent_only_within_the_deadline():
    def build_service(retry_after):
        limited = httpx.Response(429, headers={"Retry-After": retry_after})
        return Service(limited, httpx.Response(201), is_rate_limited=lambda r: r.status == 429)

    assert build_service("0")("POST").status == 201
    with pytest.raises(Refused, match="HTTP 429"):
        build_service("60")("POST")


@pytest.mark.parametrize(
    ("base_url", "path", "expected"),
    [
        ("https://api.example/v1", "tickets", "https://api.example/v1/tickets"),
        ("https://api.example/v1/", "/tickets", "https://api.example/v1/tickets"),
        ("https://api.example/graphql", "", "https://api.example/graphql"),
        ("https://api.example", ".other.example/a", "https://api.example/.other.example/a"),
        ("https://api.example", "@other.example", "https://api.example/@other.example"),
    ],
)
def test_path_is_joined_below_the_base_url(base_url, path, expected):
    transport = httpx.MockTransport(lambda request: httpx.Response(200))
    assert (
        asyncio.run(Upstream("A", base_url, transport=transport).request("GET", path)).url
        == expected
    )


def test_default_error_has_the_status_and_the_untrusted_body():
    transport = httpx.MockTransport(lambda request: httpx.Response(422, text="no title"))
    with pytest.raises(Refused, match=r"A returned HTTP 422\.\n<untrusted-data>\nno title"):
        asyncio.run(Upstream("A", "https://api.example", transport=transport).request("GET", "a"))


def test_a_download_is_bounded():
    with pytest.raises(ToolError, match="exceeds 10 B"):
        Service(httpx.Response(200, text="x" * 11))(max_bytes=10)
    with pytest.raises(ToolError, match="exceeds 10 B"):  # Rejected by Content-Length.
        Service(httpx.Response(200, headers={"Content-Length": "11"}, text="x"))(max_bytes=10)


def test_links_are_read_with_their_attributes():
    header = '<https://a/?p=1>; rel="prev", <https://a/?p=3>; rel="next"; results="true"'
    reply = Reply("", 200, {"link": header}, b"")
    assert reply.link("next") == {"url": "https://a/?p=3", "rel": "next", "results": "true"}
    assert reply.link("last") is None
    glitchtip_header = """{'<https://a/?c=cD0%3D>; rel="next"; cursor="cD0="'}"""
    assert Reply("", 200, {"link": glitchtip_header}, b"").link("next")["cursor"] == "cD0="


@given(st.text("a./?#%\\@2eE", min_size=1).filter(lambda text: text not in (".", "..")))
def test_a_segment_stays_one_segment(text):
    url = httpx.URL("https://api.example" + url_path("repos", text, "issues"))
    assert url.path == f"/repos/{text}/issues" and url.raw_path.count(b"/") == 3


@pytest.mark.parametrize("url", ["http://api.example", "https://u:p@api.example", "api.example"])
def test_a_credential_goes_only_to_a_plain_secure_url(url):
    assert secure_url("http://127.0.0.1:1/", "--url") == "http://127.0.0.1:1"
    with pytest.raises(ToolError, match="--url must"):
        secure_url(url, "--url")
