"""Sets a recipe's networks up on a runtime, and prepares pictures for them."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image

from tgir import ops
from tgir.describe.captions import CaptionGuide
from tgir.describe.columns import ASPECT, FRAME, THUMBNAIL, Columns
from tgir.describe.local_descriptors import LocalDescriptorMaker
from tgir.describe.orientation import upright_probe
from tgir.describe.parts import PartMaker, part_maker
from tgir.describe.patches import canvases
from tgir.describe.pipeline import NetworkInputs, Pipeline
from tgir.describe.region_guidance import RegionGuide
from tgir.describe.regions import RegionMaker
from tgir.describe.resolving import resolve
from tgir.errors import ImageError
from tgir.localise.grounding import Grounder
from tgir.localise.localiser import Localiser
from tgir.localise.text import TextEncoder
from tgir.models.library import ModelLibrary
from tgir.pictures import blanks
from tgir.pictures.boxes import WHOLE, Box, fits, inside
from tgir.pictures.images import Picture
from tgir.pictures.prints import several_prints
from tgir.recipe import Part, Recipe
from tgir.runtimes import Networks, Runtime

THUMBNAIL_SIDE = 60
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Describer:
    """All that turns pictures and words into one recipe's descriptors.

    To describe a picture, find its `frame`, `prepare` it, and start an `UprightBatch` with
    `pipeline` and `probe`. Each network is loaded when it is first run.

    Attributes:
        recipe: The recipe, with its models' revisions and input sizes filled in.
        device: Where the networks run.
        text: The encoder of text queries, if the recipe searches by words.
        localiser: What turns words into heatmaps, if the recipe has one.
        pipeline: The pipeline that makes every column.
        recaptioning: The pipeline that makes at least the columns that depend on a caption.
        region_guide: What makes those columns from stored regions, if the recipe guides that way.
        probe: What tells how a picture lies, if the recipe describes pictures upright.
        largest_side: The side of the largest input of any network, in pixels.
    """

    def __init__(self, recipe: Recipe, library: ModelLibrary, runtime: Runtime) -> None:
        self.recipe = recipe = resolve(recipe, library)
        self.device, networks, encoder_of = runtime.device, Networks(runtime), cache(TextEncoder)

        def maker(part: Part) -> PartMaker:
            chosen = recipe.network(part.network)
            model = library.model(chosen.model)
            sizes = canvases(part, chosen.size or model.card.size)
            levels = [networks.get(model, chosen.name, part.layer, canvas) for canvas in sizes]
            return part_maker(part, levels)

        makers = {part.name: maker(part) for part in recipe.parts}
        self.text = encoder_of(makers[recipe.text.part].networks[0]) if recipe.text else None
        self.localiser = self.region_guide = guide = cells = regions = None
        if recipe.localiser:
            self.localiser = Localiser.of_recipe(recipe, library, networks, encoder_of)
        if self.localiser and recipe.pools_under_captions:
            guidance, encode = self.localiser.guidance, self.localiser.text.encode
            grounder = Grounder(guidance.backbone, encode) if recipe.grounds_captions else None
            guide = CaptionGuide(guidance, grounder)
        if recipe.cells:
            chosen = recipe.network(str(recipe.cells.network))
            cells = LocalDescriptorMaker(networks.get(library.model(chosen.model), chosen.name))
        if recipe.regions:
            chosen = recipe.network(recipe.regions.network)
            network = networks.get(library.model(chosen.model), chosen.name)
            regions = RegionMaker(network, recipe.regions.count)
            if part := recipe.part_guided_by_regions:
                embed = encoder_of(network).encode
                self.region_guide = RegionGuide(part, embed, recipe.grounds_captions)
        self.pipeline = Pipeline(
            self.device, list(makers.values()), guide, cells, regions, self.region_guide
        )
        self.probe = upright_probe(recipe)
        # The probe and regions need the networks in any case, and the other columns add little.
        needs_all = self.probe or self.region_guide
        guided = [] if needs_all else [maker for maker in makers.values() if maker.part.beta]
        self.recaptioning = Pipeline(self.device, guided, guide) if guided else self.pipeline
        self.largest_side = max(canvas.side for canvas in self.pipeline.canvases)

    def frame(self, scan: Picture, stated: Box | None = None) -> Box:
        """Return the box of a scan that is to be described, in normalised coordinates.

        Args:
            scan: The whole scan, with any mount or film border.
            stated: The frame that the record gives, in pixels. Without one, the frame finder looks
                for it, or the whole scan is used if the recipe finds no frames.

        Raises:
            ImageError: The stated frame is empty or leaves the scan, or the recipe stores no
                frames.
        """
        if stated is None:
            version = self.recipe.versions.frame_finder
            return ops.find_frame(scan.pixels, version) if self.recipe.find_frame else WHOLE
        return self._checked(stated, scan, "frame")

    def prints(self, scan: Picture, stated: Sequence[Box] = ()) -> tuple[Box, ...]:
        """Return a scan's `stated` prints, or else those that are found if there are several.

        Raises:
            ImageError: A stated print is empty or leaves the scan, or the recipe stores no frames.
        """
        for box in stated:
            self._checked(box, scan, "print")
        return tuple(stated) or (several_prints(scan) if self.recipe.find_prints else ())

    def frame_of_print(self, scan: Picture, box: Box) -> Box:
        """Return the print in a box of pixels, less its border, in normalised coordinates."""
        return inside(self.frame(scan.crop(box)), self.frame(scan, box))

    def _checked(self, box: Box, scan: Picture, noun: str) -> Box:
        """Return a stated box in normalised coordinates, if it can be kept."""
        if not self.recipe.find_frame:
            raise ImageError(
                f"Its {noun} cannot be kept. Build the index with --set find_frame=on."
            )
        (x0, y0, x1, y1), (width, height) = box, scan.size
        if not fits(box, scan.size):
            raise ImageError(f"Its {noun} is empty, or leaves its {width} × {height} pixels.")
        return x0 / width, y0 / height, x1 / width, y1 / height

    def prepare(self, scan: Picture, frame: Box = WHOLE) -> NetworkInputs:
        """Resize the part of a scan inside the normalised `frame` for every network, in one pass.

        The result also holds the columns that need no network, and says if the picture is blank.
        """
        (pixels, size), canvases = scan.within(frame), self.pipeline.canvases
        sizes = [(blanks.SIDE, blanks.SIDE, ops.Filter.BOX)]
        sizes += [(THUMBNAIL_SIDE, THUMBNAIL_SIDE, ops.Filter.BICUBIC)]
        sizes += [(*canvas.covered(size, canvas.side), ops.Filter.BICUBIC) for canvas in canvases]
        means, thumbnail, *resized = ops.resize(pixels, sizes)
        inputs = {
            c: self.device.staged(c.holding(r)) for c, r in zip(canvases, resized, strict=True)
        }
        ready: Columns = {}
        if self.recipe.find_frame:
            ready[FRAME] = np.array(frame, np.float32)
        if self.recipe.cells:
            ready[THUMBNAIL] = (thumbnail.astype(np.float32) @ LUMA + 0.5).astype(np.uint8)
            ready[ASPECT] = np.array([size[0] / size[1]], np.float32)
        return NetworkInputs(inputs, size, ready, blanks.is_blank(means, size))

    def load(self) -> None:
        """Run every network and step once, so that no query has to wait for one to load."""
        grey = self.prepare(Picture(Image.new("L", (1, 1)), (1, 1)))
        self.pipeline.submit([grey], ["a photograph"])()
        if self.text:
            self.text.load()
