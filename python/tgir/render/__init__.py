"""Results as pictures."""

from tgir.render.overlay import overlay
from tgir.render.results import results_sheet

__all__ = ["overlay", "results_sheet"]
