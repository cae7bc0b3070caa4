import pytest

from tests.support.tasks import start, tickets


@pytest.fixture
def engine(no_unexpected_errors):
    with start() as engine:
        yield engine


@pytest.fixture
def mail(engine):
    task = engine.tasks.open("mail")
    task.teach(tickets())
    return task
