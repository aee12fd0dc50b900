"""The subcommands, a module each. Each `run_*` returns whether its fits converged."""
