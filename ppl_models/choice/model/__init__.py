"""The specification of a choice model: classes, population, formulas and priors."""
