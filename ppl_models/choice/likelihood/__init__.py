"""The likelihood of a choice model, as a compiled kernel and as a PyMC graph."""
