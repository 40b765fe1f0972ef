"""Words to heatmaps."""

from tgir.localise.heatmap import Heatmap
from tgir.localise.localiser import Localiser

__all__ = ["Heatmap", "Localiser"]
