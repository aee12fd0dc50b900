"""A table of cells with the origin of each row, its numbers and its validation errors."""
