"""Finding a model by name, and its files in a named folder or on Hugging Face."""

import os
from dataclasses import dataclass
from pathlib import Path

from tgir.errors import ModelError, explain
from tgir.models.card import CARD, WEIGHTS, GraphName, ModelCard
from tgir.models.download import download, verify
from tgir.models.graph import Graph
from tgir.progress import ProgressCallback, silent

BUILT_IN = Path(__file__).parent / "builtin"


def built_in_names() -> list[str]:
    return sorted(card.parent.name for card in BUILT_IN.glob(f"*/{CARD}"))


class ModelLibrary:
    """The built-in models, and those in `folder`. With a folder, nothing is ever downloaded."""

    def __init__(
        self, folder: str | os.PathLike[str] | None = None, progress: ProgressCallback = silent
    ) -> None:
        folder = folder or os.environ.get("TGIR_MODELS")
        self.folder = Path(folder).expanduser().absolute() if folder else None
        self.progress = progress

    def model(self, name: str, revision: str | None = None) -> "Model":
        """The model called `name`. If `revision` is given, its weights must be those."""
        homes = [home / name for home in (self.folder, BUILT_IN) if home]
        home = next((home for home in homes if (home / CARD).is_file()), None)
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
    name: str
    home: Path
    card: ModelCard
    library: ModelLibrary

    def graph(self, name: GraphName) -> Graph:
        return Graph(self.home / f"{name}.onnx", self.file(WEIGHTS), self.card.revision)

    def file(self, name: str) -> Path:
        """One of the files on the card, fetched if need be, and verified."""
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
            cached = f"models--{repository.replace('/', '--')}/snapshots/{self.card.commit}"
            places += [folder / repository, folder / cached]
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
