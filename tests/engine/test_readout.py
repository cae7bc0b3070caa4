import numpy as np
import pytest

from reame._native import Readout


def parts(inputs, outputs):
    random = np.random.default_rng(0)
    shapes = {"mean": inputs, "scale": inputs, "matrix": (inputs, outputs), "bias": outputs}
    return {name: random.normal(size=shape).astype("f4") for name, shape in shapes.items()}


@pytest.mark.parametrize("outputs", [1, 32, 77])
def test_it_standardises_clips_and_multiplies_each_row_by_itself(outputs):
    given = parts(50, outputs)
    rows = np.random.default_rng(1).normal(size=(9, 50)).astype("f4")
    readout = Readout(**given, clip=1.5)

    found = readout.apply(rows)

    standard = ((rows - given["mean"]) * given["scale"]).clip(-1.5, 1.5)
    np.testing.assert_allclose(found, standard @ given["matrix"] + given["bias"], atol=1e-4)
    assert np.array_equal(found, np.concatenate([readout.apply(row[None]) for row in rows]))
    assert readout.apply(rows[:0]).shape == (0, outputs)


def test_shapes_that_do_not_fit_are_refused():
    given = parts(6, 4)
    for name, wrong in [("matrix", given["matrix"].T), ("scale", given["bias"]), ("bias", given["mean"])]:
        with pytest.raises(ValueError, match="read-out"):
            Readout(**given | {name: wrong})
    with pytest.raises(ValueError, match="not as wide"):
        Readout(**given).apply(np.zeros((2, 5), "f4"))
