"""File formats: from one file to tables of cells."""
