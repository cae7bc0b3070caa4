import platform

import pytest


@pytest.fixture(autouse=True, scope="session")
def covered_cpu():
    if platform.machine() != "x86_64":
        pytest.skip("the kernels cover x86-64 alone; elsewhere everything is ggml's")
