"""A stream gives what `predict` gives at the last step of the history so far, or it is refused by name."""

import re

import numpy as np
import pytest

from ranvier import reference
from tests.core.cases import CASES
from tests.core.support import assert_close, listed, random_inputs, timed_inputs, unlisted

ANY_LENGTH = [name for name, case in CASES.items() if any(None in shape for shape in case.shapes)]
STEPS = 20  # more than the longest reach of a kernel, so that its memory wraps around


def up_to(model, x, index):
    """Return `x[:, index]` of the inputs that have a time axis, and the others whole."""
    pairs = zip(listed(x), timed_inputs(model), strict=True)
    return unlisted([array[:, index] if has_time else array for array, has_time in pairs])


@pytest.mark.parametrize("name", ANY_LENGTH)
def test_stream_matches_reference(name):
    model, refusal = CASES[name].model(), None
    try:
        many, single = model.stream(), model.stream()
    except ValueError as error:
        refusal = str(error)
    if refusal:
        assert not CASES[name].streams, refusal
        assert re.search("|".join(model.graph.layers), refusal)
        return

    x, compared = random_inputs(model, 3, STEPS), 0
    for step in range(STEPS):
        sample = up_to(model, x, step)
        found, found_alone = many.step(sample), single.step(unlisted([array[1] for array in listed(sample)]))
        try:
            whole = listed(reference.predict(model, up_to(model, x, slice(step + 1))))
        except ValueError:  # the history is still shorter than a kernel
            continue
        expected = [y[:, -1] if shape[0] is None else y for y, shape in zip(whole, model.output_shapes, strict=True)]
        floor = max(np.abs(y).max() for y in whole)
        assert_close(found, expected, f"step {step}", floor)
        assert_close(found_alone, [y[1] for y in expected], f"step {step} of one stream", floor)
        compared += 1
    assert compared >= (STEPS if CASES[name].streams else STEPS // 2)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.streams])
def test_the_state_is_all_that_a_stream_remembers(name):
    model = CASES[name].model()
    x, first, second, fresh = random_inputs(model, 2), model.stream(), model.stream(), model.stream()
    for step in range(5):
        first.step(up_to(model, x, step))
    second.state = first.state
    second.reset([1])
    for step in range(5, 9):
        outputs = (listed(stream.step(up_to(model, x, step))) for stream in (first, second, fresh))
        for going_on, resumed, anew in zip(*outputs, strict=True):
            np.testing.assert_array_equal(resumed, [going_on[0], anew[1]])
