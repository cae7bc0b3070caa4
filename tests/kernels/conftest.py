import pytest

from reame import _native


@pytest.fixture(autouse=True, scope="session")
def covered_cpu():
    if _native.instruction_set() is None:
        pytest.skip("the kernels do not cover this CPU, so everything is ggml's")


@pytest.fixture
def quantized(tiny_model, tmp_path):
    def path_of(family, quantization="Q8_0"):
        target = str(tmp_path / f"{family}.gguf")
        _native.quantize(str(tiny_model(family)), target, quantization, 1)
        return target

    return path_of
