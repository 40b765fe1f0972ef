"""Random-weight DINOv2, SigLIP and convolutional checkpoints, small enough to export in seconds."""

import re
from importlib import metadata
from pathlib import Path

from support.cache import cache_folder, made_once
from tgir.presets import PRESETS

ROOT = Path(__file__).resolve().parents[2]
EXPORTING_CODE = "tests/support/tiny.py", "export/tgir_export/*.py", "python/tgir/models/*.py"
EXPORTING_PACKAGES = "onnx", "onnxscript", "timm", "tokenizers", "torch", "transformers"
CONTEXT = 8
WORDS = "a the of at cat coffee cup rocket launch man camera coins brick wall grass astronaut"
LAYERS = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


def exported():
    """Return a folder with the `checkpoints`, and the `models` that were exported from them.

    Importing PyTorch and exporting would be most of a short test run, so the folder is kept until
    the code or a package that made it changes.
    """
    code = [file.read_bytes() for files in EXPORTING_CODE for file in sorted(ROOT.glob(files))]
    versions = [metadata.version(package) for package in EXPORTING_PACKAGES]
    return made_once(cache_folder("tiny", code, versions), _save_and_export)


def _save_and_export(folder):
    from tgir_export import export_model

    save_checkpoints(checkpoints := folder / "checkpoints")
    save_convnet(checkpoints / "tiny-convnet")
    (folder / "models").mkdir()
    for name, size in {"tiny-dinov2": 42, "tiny-siglip": None, "tiny-convnet": 128}.items():
        export_model(str(checkpoints / name), folder / "models" / name, size=size)


def save_checkpoints(folder):
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    torch.manual_seed(0)
    config = transformers.Dinov2Config(**LAYERS, image_size=70, initializer_range=0.2)
    transformers.Dinov2Model(config).save_pretrained(folder / "tiny-dinov2")

    tower = {**LAYERS, "intermediate_size": 64}
    config = transformers.SiglipConfig(
        vision_config={**tower, "image_size": 64},
        text_config={**tower, "vocab_size": 32, "max_position_embeddings": CONTEXT},
    )
    transformers.SiglipModel(config).save_pretrained(folder / "tiny-siglip")
    vocabulary = {word: at for at, word in enumerate(["<pad>", "<eos>", "<unk>", *WORDS.split()])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "tiny-siglip" / "tokenizer.json"))


def save_convnet(folder):
    """A timm checkpoint with a stride of 32, as VGG16's Pool5 has, and 32 channels."""
    import timm
    import torch

    torch.manual_seed(0)
    arguments = {"channels": (8, 16, 16, 32), "zero_init_last": False}
    model = timm.create_model("test_resnet", **arguments)
    timm.models._hub.save_for_hf(model, folder, model_args=arguments, safe_serialization=True)


def preset_text(name):
    """A built-in preset with only its models swapped."""
    text = (PRESETS / f"{name}.toml").read_text()
    text = re.sub("dinov2-(small|base)", "tiny-dinov2", text)
    # Random weights ground no caption, so trust them all.
    text = text.replace("doubtful = 0.07", "doubtful = -2").replace(
        "certain = 0.13", "certain = -1"
    )
    text = text.replace('model = "vgg16"', 'model = "tiny-convnet"')
    text = re.sub('layer = "(pool5|conv5_3)"', 'layer = "features"', text)
    return text.replace("siglip2-base-patch16-256", "tiny-siglip")
