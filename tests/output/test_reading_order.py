import numpy as np
import pandas as pd
import pytest

import icselect as ics
from icselect.output.reading_order import in_reading_order


@pytest.mark.parametrize(
    "bands",
    [
        "<5 | 5-9 | 10-19 | 100+ | unknown",
        "<25 | 25-29 | 30-35 | >35",
        "<1l | 1-1.5l | 1.5-2l | >2l",
        "under 18 | 18 to 64 | 65 and over",
        "(-Inf,-5] | (-5,0] | (0,100] | (100,200] | (200,1e+03] | (1e+03,Inf]",
        "(-10, -5] | (-5, 5] | (5, 10] | (10, inf]",
        "$500-$999 | $1,000-$9,999 | $10,000+",
        "0-500 | 500-5k | 5-20k | 20k-1m | 1m+",
        "0,5-2,5 | 2,5-10 | 10-20",
        "zone 2 | zone 10 | zone 11",
        "Low | Medium | High",
        "Mon | Wed | Sat",
        "A10 | A2 | B1",
        "east | north | west",
    ],
)
def test_bands_are_shown_by_their_numbers(bands):
    assert in_reading_order(sorted(bands.split(" | "))) == bands.split(" | ")


def test_a_declared_order_stays():
    assert in_reading_order(["5-9", "<5", "10-19"]) == ["5-9", "<5", "10-19"]


def test_tables_take_that_order_and_coefficients_keep_their_base():
    bands = ["<5", "5-9", "10-19", "100+"]
    rows = pd.DataFrame({"size": bands * 2, "y": [1, 2, 3, 4, 3, 6, 9, 12]})
    result = ics.counts("y ~ size", rows, families="poisson")
    assert result.best.coef["Intercept"] == pytest.approx(np.log(6))
    assert result.effects("size")["estimate"].round(6).to_dict() == dict(
        zip(bands, [2, 4, 6, 8], strict=True)
    )
    assert list(result.effects("size").index) == bands
    table = result.relativities(base={"size": "<5"}).loc["size"]
    assert list(table.index) == bands and table["relativity"].tolist() == pytest.approx([1, 2, 3, 4])
    checked = result.validate(rows, by="size").loc["poisson"]
    assert list(checked.index) == bands and checked["actual"].tolist() == [4, 8, 12, 16]
    shown = [name for name in result.side_by_side().index if name.startswith("size")]
    assert shown == ["size: <5", "size: 5-9", "size: 100+"]
