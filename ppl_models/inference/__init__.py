"""What any model needs: priors, running chains, the convergence verdict, saving."""
