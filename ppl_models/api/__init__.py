"""The objects and functions that users call. They wire the lower packages together."""
