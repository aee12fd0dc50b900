"""A table as Arrow bytes, which keep names, types and missing values that netCDF cannot."""

import io

import pandas as pd


def to_arrow(table: pd.DataFrame) -> memoryview:
    file = io.BytesIO()
    table.to_feather(file)
    return file.getbuffer()


def from_arrow(content: bytes | memoryview) -> pd.DataFrame:
    return pd.read_feather(io.BytesIO(content))
