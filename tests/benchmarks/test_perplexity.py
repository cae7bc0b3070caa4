import math

import numpy as np
import pytest

from benchmarks.perplexity import cut, main, mean_surprise, paired_ratio


def test_chunks_are_whole_and_each_opens_as_the_model_expects():
    assert cut([1, 2, 3, 4, 5], [0], size=3, most=9) == [[0, 1, 2], [0, 3, 4]]
    assert cut([1, 2, 3, 4], [], size=2, most=9) == [[1, 2], [3, 4]]
    assert cut([1, 2, 3, 4], [], size=2, most=1) == [[1, 2]]


def test_surprise_is_that_of_the_following_tokens_across_passes():
    passes = [np.log([[0.5, 0.5], [0.75, 0.25]]), np.log([[0.125, 0.875]])]
    assert math.exp(mean_surprise(passes, [0, 1, 0])) == pytest.approx(4)


def test_the_error_comes_from_the_differences_and_not_from_how_hard_the_chunks_are():
    ratio, error = paired_ratio([1.1, 9.3], [1.0, 9.0])
    assert ratio == pytest.approx(math.exp(0.2))
    assert error == pytest.approx(0.1 * ratio)


@pytest.mark.parametrize(("content", "complaint"), [(b"Short.", "too few"), (b"\xff\xfe", "UTF-8")])
def test_an_unusable_text_is_explained(smollm2, tmp_path, capsys, content, complaint):
    (text := tmp_path / "text").write_bytes(content)
    assert main([str(smollm2), "--text", str(text)]) == 1
    assert complaint in capsys.readouterr().err
