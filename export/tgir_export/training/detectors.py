"""Comor's localiser: convolutions with an output for each noun, learnt from captions alone.

A backbone's feature maps go in, and a class activation map for each noun comes out. Training is
weakly supervised: each map is pooled by the generalised mean (GeM) into a score, and the scores are
trained to predict the nouns of the picture's caption.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from tgir_export.training.settings import Training

# This keeps the slope of GeM's root finite where a noun's whole map is zero.
FLOOR = 1e-6
# Features are scaled until a cell's squared length has this mean, so that one learning rate suits
# every backbone. VGG16's 512 channels then have a mean square of 1.
SQUARED_LENGTH = 512


class Detector(nn.Module):
    """A convolution with an output for each noun and a stride of its own size, and a ReLU."""

    def __init__(self, channels: int, nouns: int, kernel: int) -> None:
        super().__init__()
        self.kernel = kernel
        # A rare noun gets few updates, so a large random start would stay in its map as noise.
        # The bias starts every output on the ReLU's live side.
        self.weight = nn.Parameter(torch.randn(nouns, kernel * kernel * channels) * 1e-4)
        self.bias = nn.Parameter(torch.ones(nouns))

    def forward(self, x: Tensor) -> Tensor:
        """Turn features (pictures, side, side, channels) into maps (pictures, n, n, nouns).

        n is side / kernel, rounded up. The features are enlarged until whole windows tile them.
        """
        kernel = self.kernel
        if kernel > 1:
            count = -(-x.shape[1] // kernel)
            x = _enlarged(x.permute(0, 3, 1, 2), count * kernel).permute(0, 2, 3, 1)
            windows = x.reshape(-1, count, kernel, count, kernel * x.shape[3]).transpose(2, 3)
            x = windows.flatten(3) / kernel  # With this, one learning rate suits every kernel.
        return functional.linear(x, self.weight, self.bias).relu()


class Detectors(nn.Module):
    """A whole localiser: a detector for each kernel size, and with erasure a second for each.

    Args:
        sample: The features of cells from many pictures, after a ReLU, shaped (cells, channels).
            They decide how all features are scaled and centred.
        nouns: The size of the vocabulary.
        settings: The kernel sizes, whether to erase, and GeM's exponent.
    """

    scale: Tensor
    mean: Tensor

    def __init__(self, sample: Tensor, nouns: int, settings: Training) -> None:
        super().__init__()
        channels, squared_length = sample.shape[1], float(sample.square().sum(1).mean())
        self.register_buffer("scale", torch.tensor([SQUARED_LENGTH / (squared_length or 1)]).sqrt())
        self.register_buffer("mean", sample.mean(0) * self.scale)
        self.nouns, self.p = nouns, settings.p

        def detectors() -> nn.ModuleList:
            return nn.ModuleList(Detector(channels, nouns, kernel) for kernel in settings.kernels)

        self.first = detectors()
        self.second = detectors() if settings.erasure else nn.ModuleList()

    def noun_maps(self, features: Tensor) -> Iterator[Tensor]:
        """Yield each detector's maps (pictures, h, w, nouns) for features (pictures, H, W, C).

        With erasure, a second detector sees the features minus the first one's strongest response,
        so that it has to find other parts of the object.
        """
        x = features.relu() * self.scale
        for at, first in enumerate(self.first):
            # A bias could do what centring does. But without it, the features' large common part
            # makes SGD overshoot, and a noun that is once below the ReLU never comes back.
            yield (maps := first(x - self.mean))
            if self.second:
                found = _enlarged(maps.detach().amax(3)[:, None], x.shape[1])
                yield self.second[at]((x - found.permute(0, 2, 3, 1)).relu())

    def loss(self, features: Tensor, nouns: Tensor) -> Tensor:
        """Return the cross-entropy of the GeM-pooled maps, averaged over pictures and detectors.

        Args:
            features: The backbone's maps, shaped (pictures, H, W, channels).
            nouns: The targets: a noun's number for each picture, or each noun's probability, shaped
                (pictures, nouns).
        """
        scores = (
            (maps.pow(self.p).mean((1, 2)) + FLOOR).pow(1 / self.p)
            for maps in self.noun_maps(features)
        )
        return torch.stack([functional.cross_entropy(each, nouns) for each in scores]).mean()

    def forward(self, tokens: Tensor, phrases: Tensor) -> Tensor:
        """Return each phrase's heat: the sum of its nouns' maps, over all the detectors.

        Args:
            tokens: The backbone's maps, shaped (pictures, H, W, channels).
            phrases: Bags that are 1 at each phrase's nouns, shaped (pictures, phrases, nouns).

        Returns:
            The heat, shaped (pictures, phrases, H, W).
        """
        heats = []
        for maps in self.noun_maps(tokens):
            cells = phrases @ maps.flatten(1, 2).transpose(1, 2)
            heats.append(_enlarged(torch.unflatten(cells, 2, maps.shape[1:3]), tokens.shape[1]))
        return sum(heats[1:], heats[0])


def _enlarged(maps: Tensor, side: int) -> Tensor:
    """Resize (pictures, channels, H, W) maps bilinearly to `side` × `side`."""
    if maps.shape[-1] == side:
        return maps
    enlarged: Tensor = functional.interpolate(maps, (side, side), mode="bilinear")
    return enlarged
