import logging

import pytest


@pytest.fixture(autouse=True)
def no_unexpected_errors(caplog):
    """Our threads survive any exception by logging it, which would hide a fault from the tests."""
    yield
    assert [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR] == []


@pytest.fixture(params=[True, False], ids=["rewinding", "recurrent"])
def rewinds(request):
    return request.param
