"""Taking rows gives the same table whichever way it is done."""

import numpy as np
import pandas as pd
import pytest

from evalkit.data.dataset import Dataset

ROWS = 20_000


@pytest.mark.parametrize(
    "positions",
    [[], [7], [5, 6, 7], [19_999, 3, 4, 3], [-1, 0], range(0, ROWS, 3), slice(9, 12), slice(None, None, 5000)],
    ids=str,
)
def test_take_equals_iloc(positions):
    half = pd.DataFrame({"text": np.arange(ROWS // 2).astype(str), "cell": [[1]] * (ROWS // 2)})
    frame = pd.concat([half, half]).assign(kind=pd.Categorical(["a", "b"] * (ROWS // 2)))
    positions = positions if isinstance(positions, slice) else np.array(positions, np.intp)
    pd.testing.assert_frame_equal(Dataset(frame, {}).take(positions).frame, frame.iloc[positions])
