"""The page that a test follows, and the servers that several pages need."""

import pytest

from docs.exemptions import exempt_steps
from docs.pipelines import EVENTS
from support.catalogs import java_rest_lake
from support.minio import AWS_ENV, REGION
from support.page import Page
from support.rest import RestProxy
from support.stores import S3


@pytest.fixture
def page(request, frazil):
    page = Page(request.param, frazil, exempt_steps(request.param))
    frazil.write("events.jsonl", EVENTS)
    yield page
    page.close()


@pytest.fixture
def rest():
    with RestProxy(java_rest_lake()) as proxy:
        yield proxy


@pytest.fixture
def s3(frazil):
    """The environment leads to it, as it would to AWS."""
    store = S3()
    frazil.env |= AWS_ENV | {"AWS_ENDPOINT_URL": store.proxy.url, "AWS_REGION": REGION}
    yield store
    store.close()
