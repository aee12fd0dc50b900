"""Plan a study: simulate it many times, fit each, and set the estimates beside the truth."""
