"""Describing pictures upright, however their scans lie.

To the networks, two unrelated sideways pictures look more alike than a picture and its own sideways
copy. So a picture that the orientation probe suspects is also described in its other three turns,
and the columns of the upright one are kept. Its local descriptors and regions are then laid out as
the scan lies, so that every stored position is still one in the scan.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tgir.describe.columns import GRIDS, TURN, Columns
from tgir.describe.orientation import Probe
from tgir.describe.pipeline import NetworkInputs, Pending, Pipeline
from tgir.stopwatch import Stopwatch

OTHER_TURNS = 1, 2, 3


class UprightBatch:
    """A batch of pictures that has been started on a pipeline, and may need a second pass.

    Args:
        pipeline: What describes the pictures.
        probe: What tells how they lie, or None if they are to be described as they are.
        pictures: The pictures, as their scans lie.
        captions: A caption for each, which may be empty.
        stopwatch: Receives the time of each stage.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        probe: Probe | None,
        pictures: Sequence[NetworkInputs],
        captions: Sequence[str],
        stopwatch: Stopwatch | None = None,
    ) -> None:
        self._pipeline, self._probe, self._stopwatch = pipeline, probe, stopwatch
        self._pictures, self._captions = pictures, captions
        self._first_pass: Pending | None = pipeline.submit(pictures, captions, stopwatch)
        self._second_pass: Pending | None = None
        self._columns: Columns = {}
        self._suspects: list[int] = []

    def start_second_pass(self) -> bool:
        """Wait for the first pass, start any second, and tell whether this call has started one.

        A caller that is told so can queue other work before it waits for `columns`, and so keep a
        GPU busy.
        """
        if self._first_pass is None:
            return False
        self._columns, self._first_pass = self._first_pass(), None
        if self._probe:
            look_turned = self._probe.rate(self._columns.__getitem__).look_turned
            suspects = np.flatnonzero(look_turned).tolist()
            self._suspects = [at for at in suspects if not self._pictures[at].is_blank]
        if self._suspects:
            turned = [self._turned(at, turn) for at in self._suspects for turn in OTHER_TURNS]
            captions = [self._captions[at] for at in self._suspects for _ in OTHER_TURNS]
            self._second_pass = self._pipeline.submit(turned, captions, self._stopwatch)
        return bool(self._suspects)

    def columns(self) -> Columns:
        """Wait for the batch, and return its columns. Call it only once."""
        self.start_second_pass()
        if not self._probe:
            return self._columns
        columns, turns = self._columns, np.zeros((len(self._pictures), 1), np.uint8)
        others = self._second_pass() if self._second_pass else {}
        for number, at in enumerate(self._suspects):
            own = slice(number * len(OTHER_TURNS), (number + 1) * len(OTHER_TURNS))
            views = {n: np.concatenate([columns[n][at][None], others[n][own]]) for n in others}
            turns[at] = turn = self._probe.rate(views.__getitem__).upright_turn()
            for name, rows in views.items():
                columns[name][at] = np.rot90(rows[turn], -turn) if name in GRIDS else rows[turn]
        return columns | {TURN: turns}

    def _turned(self, at: int, turn: int) -> NetworkInputs:
        """Turn a picture's inputs. It was squashed to squares, so nothing need be resized again."""
        picture, staged = self._pictures[at], self._pipeline.device.staged
        pixels = {
            canvas: staged(np.ascontiguousarray(np.rot90(square, turn)))
            for canvas, square in picture.pixels.items()
        }
        return replace(picture, pixels=pixels)
