import pytest

import forebay


@pytest.fixture
def job():
    return forebay.Job()


@pytest.fixture(params=[1, 2], ids=["one-worker", "two-workers"])
def workers(request):
    return request.param
