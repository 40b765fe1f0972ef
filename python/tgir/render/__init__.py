"""Results as pictures."""

from tgir.render.duplicates import duplicates_sheet
from tgir.render.overlay import overlay
from tgir.render.results import results_sheet

__all__ = ["duplicates_sheet", "overlay", "results_sheet"]
