"""A PyMC model for a step method that does not read the graph, and so must notice any change."""

from typing import Any

import pymc as pm


class BuiltGraph(pm.Model):
    _built: tuple[Any, ...] = ()

    def record_model_signature(self) -> None:
        """Remember the model as it is now."""
        self._built = self._list_density_terms()

    @property
    def is_modified(self) -> bool:
        return self._list_density_terms() != self._built

    def _list_density_terms(self) -> tuple[Any, ...]:
        return (*self.basic_RVs, *self.potentials)
