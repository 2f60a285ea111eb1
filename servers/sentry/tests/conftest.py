import os
from pathlib import Path

import pytest

from toolcrib_sentry import SERVER
from toolcrib_shared.testing import connect

from .fake import FakeSentry
from .openapi_schema import OpenApiSchema


@pytest.fixture(scope="session")
def openapi_schema():
    data_directory = os.environ.get("TOOLCRIB_TEST_DATA")
    return data_directory and OpenApiSchema(Path(data_directory, "sentry", "openapi.json"))


@pytest.fixture
def sentry(openapi_schema):
    """Yield the fake. If the OpenAPI schema is available, validate each exchange against it."""
    with FakeSentry() as fake:
        yield fake
    for exchange in fake.exchanges if openapi_schema else ():
        openapi_schema.validate_exchange(*exchange)


@pytest.fixture
def host(sentry):
    with connect(SERVER, env=sentry.env) as host:
        yield host


@pytest.fixture
def report_event(sentry, host):
    """Return a function that adds an event and returns its get_issue result."""

    def report_event(event, **arguments):
        return host.call("get_issue", issue=sentry.store.add_event(event).short_id, **arguments)

    return report_event
