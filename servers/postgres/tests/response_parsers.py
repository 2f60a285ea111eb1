"""Parsers for tool results, and other test helpers."""

import json
import os
import time

import pytest


def get_lines(result):
    """Return the lines between the `<untrusted-data>` tags."""
    return (
        result.partition("<untrusted-data>\n")[2].rpartition("\n</untrusted-data>")[0].split("\n")
    )


def query_rows(host, sql, **options):
    return json.loads("".join(get_lines(host.call("query", sql=sql, format="json", **options))))[
        "rows"
    ]


def query_value(host, sql, **options):
    ((cell,),) = query_rows(host, sql, **options)
    return cell


def query_libpq(cluster, sql, database="shop", user="postgres"):
    """Run `sql` directly through libpq and return the rows in text format."""
    result = cluster.get_shared_connection(database, user).pgconn.exec_(sql.encode())
    assert not result.error_message, result.error_message
    cells = [[result.get_value(r, c) for c in range(result.nfields)] for r in range(result.ntuples)]
    return [[None if cell is None else cell.decode() for cell in row] for row in cells]


def wait_until(condition):
    for _ in range(1500):
        if result := condition():
            return result
        time.sleep(0.02)
    pytest.fail("the condition was not met within 30 s")


def require_package(is_installed, package):
    if not is_installed:
        (pytest.fail if os.environ.get("TOOLCRIB_TEST_ALL") else pytest.skip)(f"needs {package}")
