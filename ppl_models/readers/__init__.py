"""Read files and DataFrames into validated data."""
