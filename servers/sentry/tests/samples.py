"""Builders for events in the formats that SDKs send, and for commits and spans."""

import subprocess
import sys
from pathlib import Path

from toolcrib_shared.testing import build_minimal_env

TRACE_ID = "a" * 32


def run_crash_samples(dsn, *names):
    """Run the named functions of crash_samples.py, which reports their errors to `dsn`."""
    program = Path(__file__).with_name("crash_samples.py")
    command = [sys.executable, "-P", program.name, dsn, *names]
    subprocess.run(command, cwd=program.parent, env=build_minimal_env(), check=True)


def build_frame(filename, lineno, function, in_app=True, **fields):
    return {"filename": filename, "lineno": lineno, "function": function, "in_app": in_app} | fields


def build_exception(exception_type, value, *frames, **fields):
    return {
        "type": exception_type,
        "value": value,
        "stacktrace": {"frames": frames} if frames else None,
    } | fields


def build_event(*exceptions, platform="python", **fields):
    return {"platform": platform, "exception": {"values": exceptions}} | fields


def build_error_event(value="boom", **fields):
    return build_event(build_exception("Error", value, build_frame("app.py", 3, "main")), **fields)


def build_commit(number=1):
    return {
        "id": f"{number:040x}",
        "message": f"Change number {number}\n\nThe reason.",
        "dateCreated": "2026-03-01T09:00:00Z",
        "repository": {"name": "acme/shop"},
        "author": {"name": "Maintainer", "email": "maintainer@example.test"},
    }


def build_span(op, description, start, *children, project="shop", duration=2.0, errors=()):
    return {
        "event_type": "span",
        "op": op,
        "description": description,
        "start_timestamp": start,
        "duration": duration,
        "project_slug": project,
        "children": list(children),
        "errors": list(errors),
    }


JAVASCRIPT = build_event(
    build_exception(
        "TypeError",
        "Cannot read properties of undefined (reading 'id')",
        build_frame("node_modules/express/lib/router.js", 280, "handle", False, colno=7),
        build_frame("node_modules/@scope/auth/index.js", 12, "next", False, colno=3),
        build_frame(
            "src/orders.ts",
            41,
            "loadOrder",
            colno=22,
            pre_context=["  const order = orders.get(key);"],
            context_line="  return order.id;",
            post_context=["}"],
            vars={"key": "7", "retries": 7, "order": None},
        ),
        mechanism={"type": "chained", "source": "cause", "exception_id": 1, "parent_id": 0},
    ),
    build_exception(
        "Error",
        "checkout failed",
        build_frame("src/checkout.ts", 9, "checkout", colno=11),
        mechanism={"type": "generic", "handled": False, "exception_id": 0},
    ),
    platform="node",
)

JAVA = build_event(
    build_exception(
        "SQLException",
        "connection closed",
        build_frame("Thread.java", 840, "run", False, module="java.lang.Thread"),
        build_frame("Servlet.java", 88, "service", False, module="org.springframework.web.Servlet"),
        build_frame("Orders.java", 52, "load", module="com.acme.shop.Orders"),
        build_frame("Pool.java", 120, "get", False, module="com.zaxxer.hikari.Pool"),
        thread_id=31,
    ),
    build_exception(
        "IllegalStateException",
        "no order",
        build_frame("Orders.java", 55, "load", module="com.acme.shop.Orders"),
        thread_id=31,
    ),
    platform="java",
    threads=[{"id": 1, "name": "main"}, {"id": 31, "name": "http-1", "crashed": True}],
)

# Go's wrapped errors have no stack of their own.
GO = build_event(
    build_exception("*fs.PathError", "open rates.csv: no such file or directory"),
    build_exception(
        "*fmt.wrapError",
        "load rates: open rates.csv: no such file or directory",
        build_frame(None, 267, "main", False, module="runtime", abs_path="/go/src/runtime/proc.go"),
        build_frame(
            None, 18, "Load", module="example.test/shop/rates", abs_path="/app/rates/load.go"
        ),
    ),
    platform="go",
)

_NATIVE_FRAMES = [
    {"package": "/usr/lib/libc.so.6", "instruction_addr": "0x7f01", "function": "start_thread"},
    {"package": "C:\\Shop\\shop.exe", "instruction_addr": "0x4011a6"},
]
NATIVE = build_event(
    build_exception(
        "SIGSEGV",
        "Segfault",
        thread_id=7,
        mechanism={"type": "signalhandler", "handled": False},
    ),
    platform="native",
    threads=[
        {"id": 1, "name": "main", "stacktrace": {"frames": [{"function": "epoll_wait"}]}},
        {"id": 7, "name": "worker", "crashed": True, "stacktrace": {"frames": _NATIVE_FRAMES}},
    ],
    errors=[{"type": "native_missing_dsym", "message": "A debug file was missing.", "data": {}}],
)
