"""Speed measurements. They are run by hand, never in CI."""
