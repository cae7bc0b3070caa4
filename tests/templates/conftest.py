from functools import cache

import pytest

from tests.support.real_models import TEMPLATES, vocabulary_for, write_real_model


@pytest.fixture(scope="session")
def model_with(tmp_path_factory):
    """A function from the name of a real chat template to the path of a tiny model that has it."""
    folder = tmp_path_factory.mktemp("real-templates")

    @cache
    def path_of(name):
        return write_real_model(folder / f"{name}.gguf", vocabulary_for(name), TEMPLATES[name])

    return path_of
