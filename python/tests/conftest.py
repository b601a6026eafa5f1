import signal

import pytest

import forebay

# A shell starts a background job with Ctrl-C ignored, which the tests' programs would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def job():
    return forebay.Job()


@pytest.fixture(params=[1, 2], ids=["one-worker", "two-workers"])
def workers(request):
    return request.param
