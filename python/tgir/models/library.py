"""Finds a model by its name, and its files in a folder of models or on Hugging Face."""

import os
from dataclasses import dataclass
from pathlib import Path

from tgir.errors import ModelError, explain
from tgir.models.card import CARD, WEIGHTS, GraphName, ModelCard
from tgir.models.download import download, place_in_cache, verify
from tgir.models.graph import Graph
from tgir.models.transformers import IN_INT8
from tgir.pictures.canvas import LARGEST_SIDE, SMALLEST_SIDE
from tgir.progress import ProgressCallback, silent

BUILT_IN = Path(__file__).parent / "builtin"


def built_in_names() -> list[str]:
    """Return the names of the models whose graphs ship with tgir, in alphabetical order."""
    return sorted(card.parent.name for card in BUILT_IN.glob(f"*/{CARD}"))


class ModelLibrary:
    """The built-in models, and those in a folder of the user's.

    Attributes:
        folder: The user's folder, by default `TGIR_MODELS`. With one, nothing is ever downloaded.
        progress: The function that is told how downloads are going.
    """

    def __init__(
        self, folder: str | os.PathLike[str] | None = None, progress: ProgressCallback = silent
    ) -> None:
        folder = folder or os.environ.get("TGIR_MODELS")
        self.folder = Path(folder).expanduser().absolute() if folder else None
        self.progress = progress

    def model(self, name: str, revision: str | None = None) -> "Model":
        """Return the model with this name or absolute path. Only its card is read.

        The user's folder is searched before the built-in models. A model that is no longer at its
        absolute path is looked for in that folder too, under its own folder's name.

        Raises:
            ModelError: There is no such model, or its weights' checksum is not `revision`.
        """
        is_path, folder_name = Path(name).is_absolute(), Path(name).name
        homes = [home / name for home in (self.folder, BUILT_IN) if home]
        if self.folder and is_path:
            homes.append(self.folder / folder_name)
        home = next((home for home in homes if (home / CARD).is_file()), None)
        if home is None and is_path:
            raise ModelError(
                f"There is no finished model in {name}. If it has moved, name the folder above "
                f"{folder_name} with --models or TGIR_MODELS."
            )
        if home is None:
            raise ModelError(
                f"There is no model {name!r}. Built in: {', '.join(built_in_names())}. For one "
                "made by `tgir export`, name the folder above it with --models or TGIR_MODELS."
            )
        card = ModelCard.read(home)
        if revision not in (None, card.revision):
            raise ModelError(
                f"The model in {home} has other weights ({card.revision[:12]}) than the recipe "
                f"names ({revision:.12}). Use the original model, or build a new index."
            )
        return Model(name, home, card, self)


@dataclass(frozen=True)
class Model:
    """A model that a library has found. Its large files are fetched when they are asked for.

    Attributes:
        name: The name or absolute path by which it was asked for.
        home: The folder that holds its card and its graphs.
        card: What it takes and gives, and its files' checksums.
        library: The library that found it, which also finds its weights.
    """

    name: str
    home: Path
    card: ModelCard
    library: ModelLibrary

    @property
    def is_built_in(self) -> bool:
        """Whether this is one of the models whose graphs ship with tgir."""
        return self.home.parent == BUILT_IN

    def graph(self, name: GraphName) -> Graph:
        """Return one of the model's graphs, after fetching and verifying its weights."""
        path, revision = self.home / f"{name}.onnx", self.card.revision
        in_int8 = IN_INT8.get(self.name, {}).get(name) if self.is_built_in else None
        return Graph(path, self.file(WEIGHTS), revision, in_int8=in_int8)

    def has_graph(self, name: GraphName) -> bool:
        """Tell whether the model's folder has this graph, without fetching anything."""
        return (self.home / f"{name}.onnx").is_file()

    def unfit_for(self, layer: str, size: int) -> str | None:
        """Return why the model cannot give `layer` for an input of `size` pixels, or None.

        Raises:
            ModelError: The layer takes any size in principle, but its graph does not fit this one.
        """
        card = self.card
        if layer not in card.layers:
            return f"{self.name} has only the layers {', '.join(card.layers) or 'of its backbone'}"
        if size == card.size:
            return None
        if layer not in card.any_size:
            return (
                f"{layer} of {self.name} takes {card.size} px, not {size}. Use `tgir export --size`"
            )
        if not SMALLEST_SIDE <= size <= LARGEST_SIDE:
            return f"an input has {SMALLEST_SIDE} to {LARGEST_SIDE} px, and this one needs {size}"
        # Inferring the shapes needs no weights, and raises if the input is too small.
        graph = Graph(self.home / "image.onnx", Path(), "", layers=frozenset([layer]), size=size)
        graph.signature()
        return None

    def file(self, name: str) -> Path:
        """Return the path of a file that the card lists, after fetching and verifying it.

        Raises:
            ModelError: The file cannot be found, downloaded or read, or has the wrong checksum.
        """
        try:
            path = self._find(name).resolve()
            verify(path, self.card.sha256[name])
        except OSError as error:
            raise ModelError(f"Cannot read {name} of {self.name}: {explain(error)}.") from error
        return path

    def _find(self, name: str) -> Path:
        repository, folder = self.card.repository, self.library.folder
        if repository and not folder:
            return download(repository, self.card.commit, name, self.library.progress)
        places = [folder / self.name] if folder else []
        if folder and repository:
            places += [folder / repository, folder / place_in_cache(repository, self.card.commit)]
        for place in (*places, self.home):
            if (place / name).is_file():
                return place / name
        remedy = (
            f"On a connected machine, run `hf download {repository} {' '.join(self.card.sha256)} "
            f"--revision {self.card.commit} --local-dir {self.name}` and copy that folder there."
            if repository
            else "Run `tgir export` again."
        )
        raise ModelError(f"{folder or self.home.parent} has no {self.name}/{name}. {remedy}")
