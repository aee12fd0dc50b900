"""Tables, warnings, predictions and simulations of a fitted choice model."""
