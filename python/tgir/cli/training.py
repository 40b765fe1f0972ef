"""The command `tgir train`."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

import tgir
from tgir.cli import options
from tgir.cli.building import exit_if_any_failed, report_gaps
from tgir.cli.extras import torch_extra
from tgir.cli.progress_bars import progress_bars
from tgir.cli.terminal import print_json, print_table, say
from tgir.text.spelling import counted

PUBLISHED_FIRST_TUNED_EPOCH = 8


def train(
    images: options.Images,
    captions: Annotated[Path, Option(help=options.CAPTIONS_HELP)],
    out: Annotated[Path, Option(help="The folder to write. An unfinished run in it is resumed.")],
    image_column: options.ImageColumn = None,
    caption_column: options.CaptionColumns = None,
    encoding: options.Encoding = "utf-8",
    backbone: Annotated[str, Option(help="A model's name, or its folder.")] = "vgg16",
    layer: Annotated[str | None, Option(help="By default, its last feature map.")] = None,
    size: Annotated[int | None, Option(help="Side of the input. By default, the model's.")] = None,
    kernels: Annotated[str, Option(help="A size for each parallel module, as in 1,2,4.")] = "1",
    erasure: Annotated[bool, Option("--erasure", help="Make each module an erasure pair.")] = False,
    p: Annotated[float, Option("--p", help="GeM's exponent.")] = 3.0,
    min_images: Annotated[int, Option(help="The fewest pictures that a noun needs.")] = 50,
    word_vectors: Annotated[
        Path | None, Option(help="A word2vec or GloVe file. By default, learnt on the captions.")
    ] = None,
    epochs: int = 80,
    batch: int = 64,
    rate: Annotated[float, Option(help="The learning rate.")] = 0.01,
    fine_tune: Annotated[
        bool, Option("--fine-tune", help="Train the backbone too, from epoch 8. It wants a GPU.")
    ] = False,
    fine_tune_from: Annotated[int | None, Option(help="Fine-tune from this epoch.")] = None,
    seed: int = 0,
    cache: Annotated[Path | None, Option(help="Keep the feature maps here, for reuse.")] = None,
    device: options.Device = "auto",
    models: options.Models = None,
    as_json: options.Json = False,
) -> None:
    """Train a localiser on captioned pictures, for use with --localiser."""
    if not re.fullmatch(r"[\d\s,()]+", kernels):
        raise BadParameter(f"--kernels takes whole numbers, as in 1,2,4, not {kernels!r}.")
    if fine_tune and fine_tune_from is None:
        fine_tune_from = PUBLISHED_FIRST_TUNED_EPOCH
    collection = tgir.read_collection(
        images,
        captions,
        image_column=image_column,
        caption_columns=caption_column or (),
        encoding=encoding,
    )
    report_gaps(collection)
    with torch_extra("train"), progress_bars() as progress:
        from tgir_export.training import Training, train_localiser

        settings = Training.parse(
            backbone=backbone,
            layer=layer,
            size=size,
            kernels=re.findall(r"\d+", kernels),
            erasure=erasure,
            p=p,
            min_images=min_images,
            epochs=epochs,
            batch=batch,
            rate=rate,
            fine_tune_from=fine_tune_from,
            seed=seed,
        )
        trained = train_localiser(
            collection,
            out,
            settings,
            word_vectors=word_vectors,
            cache=cache,
            device=device,
            models=models,
            progress=progress,
        )
    if as_json:
        print_json(asdict(trained))
    else:
        rows = (
            (epoch, f"{loss:.3f}", "kept" if epoch == trained.best_epoch else "")
            for epoch, loss in trained.held_out_loss.items()
        )
        print_table(("epoch", "held-out loss", ""), rows)
    nouns, pictures = counted(trained.nouns, "noun"), counted(trained.images, "picture")
    say(f"Wrote {out}: {nouns}, from {pictures}.")
    exit_if_any_failed(trained.failed)
