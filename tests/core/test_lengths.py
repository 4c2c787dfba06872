"""Padded batches: what lies beyond a row's length never matters."""

import numpy as np
import pytest

from ranvier import reference
from tests.core.cases import CASES
from tests.core.support import (
    assert_close,
    assert_matches_reference,
    cut_over,
    listed,
    padded,
    random_inputs,
    timed_inputs,
    unlisted,
)

WITH_TIME = [name for name, case in CASES.items() if any(len(shape) > 1 or None in shape for shape in case.shapes)]
ANY_LENGTH = [name for name, case in CASES.items() if any(None in shape for shape in case.shapes)]


@pytest.mark.parametrize("name", WITH_TIME)
@pytest.mark.parametrize("threads", [1, 3])
def test_core_matches_reference(name, threads):
    model = CASES[name].model()
    x, lengths = padded(model, random_inputs(model, 7), shortest=6)
    with cut_over(threads):
        for training in (False, True):
            assert_matches_reference(model, x, lengths, training)


@pytest.mark.parametrize("name", WITH_TIME)
def test_a_row_of_one_step_is_right_or_refused(name):
    model = CASES[name].model()
    x, lengths = padded(model, random_inputs(model, 4), shortest=1)
    try:
        reference.predict(model, x, lengths=lengths)
    except ValueError:
        with pytest.raises(ValueError, match="|".join(model.graph.layers)):
            model.predict(x, lengths=lengths)
    else:
        assert_matches_reference(model, x, lengths, training=True)


@pytest.mark.parametrize("name", ANY_LENGTH)
def test_each_row_gives_what_it_gives_alone(name):
    model, lengths = CASES[name].model(), [6, 13, 9, 7]
    x, timed = listed(random_inputs(model, len(lengths))), timed_inputs(model)
    together = listed(model.predict(unlisted(x), lengths=lengths))
    for row, steps in enumerate(lengths):
        cut = [array[[row], : steps if has_time else None] for array, has_time in zip(x, timed, strict=True)]
        for y, alone in zip(together, listed(model.predict(unlisted(cut))), strict=True):
            assert_close(y[[row], : alone.shape[1]], alone)
            assert not np.any(y[row, alone.shape[1] :])
