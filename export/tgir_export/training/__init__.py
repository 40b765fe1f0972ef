"""Training Comor's localiser on an archive's own captions. See docs/guide/training.md."""

from tgir_export.training.job import Trained, train_localiser
from tgir_export.training.settings import Training

__all__ = ["Trained", "Training", "train_localiser"]
