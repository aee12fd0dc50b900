"""The survey model of Ben Mansour et al. (2007): optimism, risk aversion and their link."""
