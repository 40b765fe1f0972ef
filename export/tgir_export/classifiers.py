"""ImageNet classifiers as backbones: any timm model, and torchvision's AlexNet."""

import itertools
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from tgir.errors import ModelError, explain
from tgir.models.card import Classifier
from tgir_export.architectures import Architecture, GraphSpec, Normalise

try:
    import timm
    import torchvision
except RuntimeError as error:
    raise ModelError(
        f"torchvision does not load beside torch {torch.__version__} ({explain(error)}). "
        "Install both from the same source, in one pip command."
    ) from error

ALEXNET = "alexnet"
USUAL_SIZE = 256
Outputs = Iterator[tuple[str, Tensor]]


def known_classifier(name: str) -> tuple[Classifier, str | None] | None:
    """Look up a classifier's name, such as "resnet50" or "vgg16.tv_in1k".

    Returns:
        How to build the model, and the Hugging Face repository of its weights if it has one. For a
        name that is neither timm's nor "alexnet", the result is None.
    """
    if name == ALEXNET:
        return Classifier(architecture=ALEXNET), None
    if not timm.is_model(name):
        return None
    try:
        published = timm.models.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise ModelError(f"timm has no {name}: {explain(error)}") from error
    architecture = name.partition(".")[0]
    if published is None:
        return Classifier(architecture=architecture), None
    described = {"architecture": architecture, "pretrained_cfg": asdict(published)}
    return described_classifier(described), published.hf_hub_id


def described_classifier(config: dict[str, Any]) -> Classifier:
    """Return how to build a classifier, from the contents of the config.json that timm saves."""
    published = config.get("pretrained_cfg", config)
    renamed = {"mean": "mean", "std": "deviation"}
    return Classifier(
        architecture=config["architecture"],
        arguments=config.get("model_args") or {},
        fixed_size=published["input_size"][-1] if published.get("fixed_input_size") else None,
        **{ours: published[theirs] for theirs, ours in renamed.items() if theirs in published},
    )


def download_alexnet(folder: Path) -> Path:
    """Download torchvision's AlexNet weights into `folder`, and return the file's path."""
    url: str = torchvision.models.AlexNet_Weights.IMAGENET1K_V1.url
    file = folder / url.rpartition("/")[2]
    try:
        torch.hub.download_url_to_file(url, str(file), file.stem.partition("-")[2], progress=False)
    except (OSError, RuntimeError) as error:
        raise ModelError(
            f"Cannot download {url}: {explain(error)}. Fetch it on another machine, and export "
            "that file with --architecture alexnet."
        ) from error
    return file


def load_classifier(classifier: Classifier, weights: Path) -> Any:
    """Build a classifier in evaluation mode, and load a file of weights into it.

    The model gets as many classes as the file has. The tensors may have timm's names or
    torchvision's.

    Raises:
        ModelError: The file cannot be read, or does not fit the architecture.
    """
    try:
        state = _tensors_in(weights)
        if classifier.architecture == ALEXNET:
            model: Any = torchvision.models.alexnet(num_classes=len(state["classifier.6.bias"]))
        else:
            model = timm.create_model(
                classifier.architecture, exportable=True, **classifier.arguments
            )
            state = _with_timm_names(state, model)
            head = model.pretrained_cfg["classifier"]
            last = state.get(f"{head if isinstance(head, str) else head[0]}.weight", ())
            if len(last) != model.num_classes:
                model.reset_classifier(len(last))
        model.load_state_dict(state)
    except Exception as error:  # The errors of these four libraries share no other base.
        raise ModelError(
            f"Cannot load {weights} as {classifier.architecture}: "
            f"{' '.join(str(error).split()):.200}. Check the file and its --architecture."
        ) from error
    return model.eval()


def _tensors_in(weights: Path) -> dict[str, Tensor]:
    # The format is told from the content, as a file in Hugging Face's cache has no suffix.
    with weights.open("rb") as file:
        is_safetensors = file.read(9).endswith(b"{")
    # timm unwraps a training script's checkpoint, and runs none of its pickled code.
    return load_file(weights) if is_safetensors else timm.models.load_state_dict(str(weights))


def _with_timm_names(state: dict[str, Tensor], model: Any) -> dict[str, Tensor]:
    """Rename tensors from their original authors' names, by timm's function for that family."""
    family = vars(sys.modules[type(model).__module__])
    if isinstance(model, timm.models.VGG):
        state = family["_filter_fn"](state)
    elif "checkpoint_filter_fn" in family and state.keys() - model.state_dict().keys():
        state = family["checkpoint_filter_fn"](state, model)
    return state


class ClassifierImage(nn.Module):
    """A classifier's `image` graph, from uint8 pixels to the layers that are named in `layers`."""

    def __init__(self, model: Any, classifier: Classifier, layers: Sequence[str]) -> None:
        super().__init__()
        self.normalise = Normalise(classifier.mean, classifier.deviation)
        self.model, self.layers = model, tuple(layers)

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        """Return the named layers in the network's order, and compute nothing after the last."""
        wanted = (item for item in self.every_layer(pixels) if item[0] in self.layers)
        return tuple(output for _, output in itertools.islice(wanted, len(self.layers)))

    def drop_head(self) -> None:
        """Remove the classification head, which training on a feature map does not need.

        VGG's fully connected layers are 90% of its weights.
        """
        for name in ("classifier", "fc", "head", "pre_logits"):
            if isinstance(getattr(self.model, name, None), nn.Module):
                setattr(self.model, name, nn.Identity())

    def every_layer(self, pixels: Tensor) -> Outputs:
        """Yield the name and output of each layer on offer, computing each when it is asked for.

        Pixels are uint8 (pictures, H, W, 3). Feature maps have their channels last too.
        """
        is_plain = isinstance(self.model, timm.models.VGG | torchvision.models.AlexNet)
        return (_plain_layers if is_plain else _timm_layers)(self.model, self.normalise(pixels))


def classifier_architecture(model: Any, classifier: Classifier, size: int | None) -> Architecture:
    """Return a loaded classifier as an `image` graph that gives every layer on offer.

    Raises:
        ModelError: The model does not take inputs of `size` pixels.
    """
    size = size or classifier.fixed_size or USUAL_SIZE
    blank = torch.zeros(1, size, size, 3, dtype=torch.uint8)
    try:
        with torch.no_grad():
            offered = dict(ClassifierImage(model, classifier, ()).every_layer(blank))
    except (AssertionError, RuntimeError) as error:
        raise ModelError(
            f"{classifier.architecture} does not take {size} px: {explain(error)} "
            "Choose another --size."
        ) from error
    image = ClassifierImage(model, classifier, list(offered))
    graph = GraphSpec(image, {"pixels": ("batch", size, size, 3)}, image.layers)
    return Architecture(size, {"image": graph})


def _plain_layers(model: Any, x: Tensor) -> Outputs:
    """Yield the layers of VGG or AlexNet under their papers' names, each after its ReLU."""
    is_vgg = isinstance(model, timm.models.VGG)
    names, number = dict[int, str](), 0
    for at, step in enumerate(model.features[:-1]):
        if isinstance(step, nn.ReLU):
            number += 1
            names[at] = f"conv5_{number}" if is_vgg else f"conv{len(names) + 1}"
        elif isinstance(step, nn.MaxPool2d):
            number = 0
    # Only the last two convolutions are offered. In VGG, both are in the fifth block.
    names = dict(list(names.items())[-2:]) | {len(model.features) - 1: "pool5"}
    for at, step in enumerate(model.features):
        x = step(x)
        if at in names:
            yield names[at], x.permute(0, 2, 3, 1)

    if is_vgg:
        first, second, last, side = model.pre_logits.fc1, model.pre_logits.fc2, model.head.fc, 7
    else:
        first, second, last, side = *(model.classifier[at] for at in (1, 4, 6)), 6
    # ONNX has no operator for adaptive pooling, so it is done as two matrix products.
    averages = torch.from_numpy(_adaptive_averages(int(x.shape[-1]), side)).to(x.device)
    x = averages @ x @ averages.T
    x = first(x if is_vgg else x.flatten(1)).relu()
    yield "fc1", x.flatten(1)
    x = second(x).relu().flatten(1)
    yield "fc2", x
    if isinstance(last, nn.Linear):
        yield "softmax", last(x).softmax(1)


def _adaptive_averages(length: int, new_length: int) -> np.ndarray:
    """Return the (new_length, length) matrix of adaptive average pooling along one axis."""
    averages = np.zeros((new_length, length), np.float32)
    for at, row in enumerate(averages):
        window = row[at * length // new_length : -(-(at + 1) * length // new_length)]
        window[:] = 1 / len(window)
    return averages


def _timm_layers(model: Any, x: Tensor) -> Outputs:
    """Yield a timm model's last feature map, pooled vector and softmax, where it has them."""
    features = model.forward_features(x)
    if isinstance(features, Tensor) and features.ndim == 4:
        is_last = str(getattr(model, "output_fmt", "")).endswith("NHWC")
        yield "features", features if is_last else features.permute(0, 2, 3, 1)
    elif isinstance(features, Tensor) and features.ndim == 3:
        tokens = features[:, getattr(model, "num_prefix_tokens", 0) :]
        if (side := round(int(tokens.shape[1]) ** 0.5)) ** 2 == tokens.shape[1]:
            yield "features", torch.unflatten(tokens, 1, (side, side))
    yield "pooled", model.forward_head(features, pre_logits=True)
    if model.num_classes:
        yield "softmax", model.forward_head(features).softmax(1)
