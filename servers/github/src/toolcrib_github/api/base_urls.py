"""API base URLs for github.com, ghe.com and Enterprise Server."""

from urllib.parse import urlsplit

from toolcrib_shared.addresses import secure_url


def get_rest_url(api_url: str | None, host: str | None) -> str:
    if api_url:
        return secure_url(api_url, "--api-url")
    host = host or "github.com"
    parts = urlsplit(secure_url(host if "://" in host else f"https://{host}", "GITHUB_HOST"))
    name = parts.hostname or ""
    if f".{name}".endswith(".github.com"):
        return "https://api.github.com"
    if name.endswith(".ghe.com"):
        return f"https://api.{name.removeprefix('api.')}"
    return f"{parts.scheme}://{parts.netloc}/api/v3"


def get_graphql_root(rest: str) -> str:
    """Return the parent of `/graphql`. On Enterprise Server it is a sibling of the REST root."""
    return rest.removesuffix("/v3") if rest.endswith("/api/v3") else rest


def get_web_host(rest: str) -> str:
    """Return the host name under which `gh` stores the login for this API."""
    name = urlsplit(rest).netloc
    is_hosted = name == "api.github.com" or name.endswith(".ghe.com")
    return name.removeprefix("api.") if is_hosted else name
