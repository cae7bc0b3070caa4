import pytest

from scripts.check_includes import violations


def check(csrc, name, line):
    path = csrc / name
    path.parent.mkdir()
    path.write_text(f"#pragma once\n{line}\n")
    return list(violations(csrc))


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("model/a.h", '#include "draft/source.h"'),
        ("model/a.cpp", "#include <sampling/utf8.h>"),
        ("model/a.cpp", '#include "model/../engine/engine.h"'),
        ("kernels/a.h", '#include "model/backend.h"'),
        ("engine/a.cpp", "#include <llama.h>"),
        ("bindings/a.cpp", '  #  include "ggml-cpu.h"'),
    ],
)
def test_an_include_that_points_the_wrong_way_is_named_with_its_line(tmp_path, name, line):
    [violation] = check(tmp_path, name, line)
    assert f"{name}:2: " in violation


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("model/a.h", "#include <llama.h>"),
        ("draft/a.h", '#include "draft/source.h"'),
        ("bindings/a.cpp", '#include "model/llama_backend.h"'),
        ("engine/a.h", "#include <vector>"),
    ],
)
def test_the_others_pass(tmp_path, name, line):
    assert check(tmp_path, name, line) == []


def test_a_new_folder_must_take_a_place_among_the_layers(tmp_path):
    [violation] = check(tmp_path, "extras/a.h", "")
    assert "extras is not one of the layers" in violation
