"""Pixels to descriptors."""

from tgir.describe.describer import Columns, Describer, NetworkInputs
from tgir.describe.pinning import pin

__all__ = ["Columns", "Describer", "NetworkInputs", "pin"]
