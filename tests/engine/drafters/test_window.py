"""Where a drafter starts to read a long text."""

import pytest

from specserve.drafters.window import window_start


@pytest.mark.parametrize(
    ("start", "read_to", "end", "written", "expected"),
    [
        pytest.param(0, 0, 1000, 1, 0, id="an ordinary prompt is read whole"),
        pytest.param(0, 0, 1500, 1, 972, id="a long one from its end"),
        pytest.param(972, 1560, 1563, 64, 972, id="a short reply keeps that window"),
        pytest.param(972, 1563, 1566, 67, 0, id="a longer one pays for the rest"),
        pytest.param(5472, 6130, 6133, 134, 3477, id="or for four times as much"),
        pytest.param(0, 3000, 3600, 1, 0, id="a next turn adds to what was read"),
        pytest.param(0, 8190, 8193, 900, 4097, id="a full context keeps its last half"),
        pytest.param(673, 830, 845, 1, 0, id="a prefix hit that cuts a window short"),
        pytest.param(1673, 1830, 1845, 1, 1317, id="the same in a long prompt"),
    ],
)
def test_the_window(start, read_to, end, written, expected):
    assert window_start(start, read_to, end, written, context=8192) == expected
