"""The paper's classifier, which is in `sperm.paper`."""

from napari_gametes.sperm.paper import Template, error_rates

__all__ = ["Template", "error_rates"]
