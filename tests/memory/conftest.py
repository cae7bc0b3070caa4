import pytest


@pytest.fixture(autouse=True)
def always(no_unexpected_errors):
    pass
