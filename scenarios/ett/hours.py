"""The first 14,400 hours of the two ETT transformers, which is the part that published forecasts use.

Put ETTh1.csv and ETTh2.csv, from github.com/zhouhaoyi/ETDataset, in $FLTUI_DATA/ett.
"""

import pandas as pd

from fltui_core.common.paths import data_home


def h1() -> pd.DataFrame:
    return _read("ETTh1")


def h2() -> pd.DataFrame:
    return _read("ETTh2")


def both() -> pd.DataFrame:
    return pd.concat([_read(name).assign(transformer=name) for name in ("ETTh1", "ETTh2")], ignore_index=True)


def _read(name: str) -> pd.DataFrame:
    return pd.read_csv(data_home() / "ett" / f"{name}.csv", nrows=14_400)
