"""Tables, checks and warnings of a fitted survey model."""
