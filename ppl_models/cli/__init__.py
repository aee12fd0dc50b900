"""The `ppl-models` command."""
