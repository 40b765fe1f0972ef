"""Support for the commands that need PyTorch, which is an optional dependency."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from tgir.errors import ModelError

CHATTY_LOGGERS = ("gensim", "onnx_ir", "onnxscript", "timm", "torch.onnx._internal")


@contextmanager
def torch_extra(extra: str) -> Iterator[None]:
    """Silence PyTorch and its companions for a block, and explain a missing package.

    Raises:
        ModelError: The block imported a package that is not installed. The message says to install
            tgir's extra named `extra`.
    """
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    chatty = [logging.getLogger(name) for name in CHATTY_LOGGERS]
    levels = [logger.level for logger in chatty]
    for logger in chatty:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except ModuleNotFoundError as error:
        raise ModelError(
            f"This command needs {error.name}. In tgir's checkout, run: pip install '.[{extra}]'"
        ) from error
    finally:
        for logger, level in zip(chatty, levels, strict=True):
            logger.setLevel(level)
