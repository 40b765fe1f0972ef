"""Search results as contact sheets, heatmap overlays and CSV tables."""

from tgir.render.duplicates import duplicates_sheet
from tgir.render.hits import hits_csv
from tgir.render.overlay import overlay
from tgir.render.results import results_sheet

__all__ = ["duplicates_sheet", "hits_csv", "overlay", "results_sheet"]
