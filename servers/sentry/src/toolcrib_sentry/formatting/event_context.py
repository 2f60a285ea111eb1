"""Formatting of an event's breadcrumbs, request, release, tags and other context."""

from collections.abc import Iterator

from toolcrib_shared.upstream import Json

from .findings import iter_span_tree_lines
from .redaction import MASK
from .values import (
    Verbosity,
    format_field,
    format_timestamp,
    format_value,
    get_entry,
    iter_pairs,
    join_nonempty,
    prefix_if_present,
)

_FORMATTED_ENTRY_TYPES = {"exception", "threads", "stacktrace", "message", "breadcrumbs", "request"}
_LARGE_ENTRY_TYPES = {"debugmeta", "spans"}
_PLATFORM_CONTEXTS = ("runtime", "os", "browser")
_STANDARD_CONTEXTS = {"trace", "device", "app", "culture", "cloud_resource", *_PLATFORM_CONTEXTS}
_STANDARD_HEADER_PREFIXES = (
    "accept",
    "sec-",
    "connection",
    "cache-",
    "upgrade-",
    "baggage",
    "sentry-",
)
_REDUNDANT_TAGS = {"level", "handled", "user", "user.id"}
_MIN_MINIFIED_COLUMN = 300


def iter_context_lines(event: Json, verbosity: Verbosity) -> Iterator[str]:
    return filter(None, _iter_section_lines(event, verbosity))


def _iter_section_lines(event: Json, verbosity: Verbosity) -> Iterator[str]:
    yield from _iter_breadcrumb_lines(list(get_entry(event, "breadcrumbs")["values"]), verbosity)
    yield from _iter_request_lines(get_entry(event, "request"), verbosity)
    tags = dict(iter_pairs(event["tags"]))
    yield prefix_if_present(
        "Release: ", format_value(tags.pop("release", Json()) or event["release"]["version"])
    )
    yield prefix_if_present("Environment: ", format_value(tags.pop("environment", Json())))
    yield prefix_if_present("User: ", verbosity.format_fields(iter_pairs(event["user"])))
    yield prefix_if_present(
        "User's report: ", verbosity.format_value(event["userReport"]["comments"], 500)
    )
    yield prefix_if_present("Tags: ", verbosity.format_fields(_iter_distinct_tags(tags), 30))
    yield from _iter_platform_lines(event["contexts"], tags, verbosity)
    yield prefix_if_present("Extra: ", verbosity.format_fields(iter_pairs(event["context"]), 10))
    for item in list(event["entries"])[: verbosity.get_limit(20)]:
        if (kind := format_value(item["type"])) not in _FORMATTED_ENTRY_TYPES:
            yield from _iter_entry_lines(kind, item["data"], verbosity)
    if verbosity.full:
        yield prefix_if_present("Packages: ", verbosity.format_value(event["packages"] or Json()))


def _iter_entry_lines(kind: str, data: Json, verbosity: Verbosity) -> Iterator[str]:
    if not data:
        return
    if kind in _LARGE_ENTRY_TYPES and not verbosity.full:
        yield f"{kind}: …"
    elif kind == "spans":
        yield "Spans:"
        yield from (f"  {line}" for line in iter_span_tree_lines(data))
    else:
        yield f"{kind}: {verbosity.format_value(data, 600)}"


def _iter_distinct_tags(tags: dict[str, Json]) -> Iterator[tuple[str, Json]]:
    """Skip tags that duplicate other fields, such as `browser.name` beside `browser`."""
    for key, value in tags.items():
        is_name_tag = key.endswith(".name") and key.removesuffix(".name") in tags
        if not is_name_tag and key not in _REDUNDANT_TAGS:
            yield key, value


def _iter_breadcrumb_lines(breadcrumbs: list[Json], verbosity: Verbosity) -> Iterator[str]:
    latest = breadcrumbs[-verbosity.get_limit(8) :]
    if len(latest) < len(breadcrumbs):
        yield f"Breadcrumbs (last {len(latest)} of {len(breadcrumbs)}):"
    elif latest:
        yield "Breadcrumbs:"
    for breadcrumb in latest:
        yield "  " + join_nonempty(
            format_timestamp(breadcrumb["timestamp"], "%H:%M:%S"),
            "" if breadcrumb["level"].text == "info" else format_value(breadcrumb["level"]),
            f"[{format_value(breadcrumb['category'] or breadcrumb['type'])}]",
            verbosity.format_value(breadcrumb["message"]),
            verbosity.format_fields(iter_pairs(breadcrumb["data"]), 6),
            separator=" ",
        )


def _iter_request_lines(request: Json, verbosity: Verbosity) -> Iterator[str]:
    target = join_nonempty(
        format_value(request["method"]), verbosity.format_value(request["url"], 500), separator=" "
    )
    yield prefix_if_present("Request: ", target or ("(no URL)" if request else ""))
    pairs = (
        format_field(name, value, verbosity.get_limit(200))
        for name, value in iter_pairs(request["query"])
    )
    query = request["query"].text.removeprefix("?") or "&".join(pairs)
    yield prefix_if_present(
        "  query: ", verbosity.format_value(Json(prefix_if_present("?", query)), 600)
    )
    headers = [
        (name, value)
        for name, value in iter_pairs(request["headers"])
        if verbosity.full or not name.lower().startswith(_STANDARD_HEADER_PREFIXES)
    ]
    yield prefix_if_present("  headers: ", verbosity.format_fields(headers, 12))
    yield f"  cookies: {MASK}" if request["cookies"] else ""
    yield prefix_if_present("  body: ", verbosity.format_value(request["data"] or Json(), 600))
    if verbosity.full:
        yield prefix_if_present("  env: ", verbosity.format_fields(iter_pairs(request["env"])))


def _iter_platform_lines(
    contexts: Json, tags: dict[str, Json], verbosity: Verbosity
) -> Iterator[str]:
    platform = (
        join_nonempty(
            format_value(contexts[name]["name"]),
            format_value(contexts[name]["version"]),
            separator=" ",
        )
        for name in _PLATFORM_CONTEXTS
        if name not in tags
    )
    yield prefix_if_present("Runs on: ", join_nonempty(*platform))
    yield prefix_if_present("Trace: ", format_value(contexts["trace"]["trace_id"]))
    custom_contexts = [
        (name, Json({key: value.value for key, value in iter_pairs(context) if key != "type"}))
        for name, context in iter_pairs(contexts)
        if verbosity.full or name not in _STANDARD_CONTEXTS
    ]
    yield prefix_if_present("Contexts: ", verbosity.format_fields(custom_contexts, 8))


def get_symbolication_warning(event: Json) -> str:
    """Return a warning if debug files or source maps are missing, else an empty string."""
    error_types = [error["type"].text for error in event["errors"]]
    if any(kind.startswith(("native_missing", "native_bad", "proguard_")) for kind in error_types):
        return "Debug files are missing, so some frames lack their names and lines."
    frames = [
        frame
        for exception in get_entry(event, "exception")["values"]
        for frame in exception["stacktrace"]["frames"]
    ]
    # Third-party scripts often lack source maps, so check only in-app frames if there are any.
    frames = [frame for frame in frames if frame["inApp"]] or frames
    has_source_map_error = any(kind.startswith("js_") for kind in error_types)
    if event["platform"].text in ("javascript", "node") and any(
        int(frame["colNo"]) > _MIN_MINIFIED_COLUMN
        or (has_source_map_error and not frame["context"])
        for frame in frames
    ):
        return (
            "Source maps are missing, so frames may name built files, not the source. "
            "Search for the message's text, or upload the maps for this release."
        )
    return ""
