"""Response types: how a theory's values become the probability of an observed answer."""
