"""Greedy label placement: each label takes the first free place beside its point, or is left out."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

from fastrel.plot.style import INK, PLAIN_TEXT

_DIRECTIONS = [(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)]
_PADDING = 1.5  # points around a label


class Labels(Artist):
    """Texts that never overlap. The first added has the first choice.

    They are placed whenever the figure is drawn, since only then are the axes' size and limits known.
    """

    zorder = 2.5  # drawn just before the texts

    def __init__(self, ax: Axes) -> None:
        super().__init__()
        self._ax = ax
        self._labels: list[tuple[Annotation, float, bool]] = []
        self.set_in_layout(False)
        ax.add_artist(self)

    def name(self, point: np.ndarray, text: str, radius: float) -> None:
        """Write beside a marker whose radius is in points."""
        halo = [withStroke(linewidth=2.2, foreground="white")]
        self._labels.append((self._annotate(point, text, path_effects=halo), radius, False))

    def badge(self, point: np.ndarray, text: str, colour: Any) -> None:
        """Write in a box, on the point if there is room."""
        box = {"boxstyle": "round,pad=0.22,rounding_size=0.6", "fc": "white", "ec": colour, "linewidth": 1}
        self._labels.append((self._annotate(point, text, bbox=box, fontweight="bold"), 6, True))

    def draw(self, renderer: Any) -> None:
        pixels, frame, taken = renderer.points_to_pixels(1), self._ax.bbox, list[Bbox]()
        for label, radius, may_cover in self._labels:
            label.set_visible(True)
            label.xyann = (0, 0)
            box = label.get_window_extent(renderer).padded(pixels * (_PADDING + 1.5 * may_cover))
            for direction in [(0, 0)] * may_cover + _DIRECTIONS:
                clearance = pixels * (radius - _PADDING / 2) / (np.hypot(*direction) or 1)
                x, y = np.array(direction) * (np.array(box.size) / 2 + clearance)
                moved = box.translated(x, y)
                if all(map(frame.contains, *moved.get_points().T)) and not moved.count_overlaps(taken):
                    label.xyann = (x / pixels, y / pixels)
                    taken.append(moved)
                    break
            else:
                label.set_visible(False)

    def _annotate(self, point: np.ndarray, text: str, **style: Any) -> Annotation:
        style |= {"ha": "center", "va": "center", "fontsize": 8, "color": INK, "in_layout": False}
        return self._ax.annotate(
            text, (point[0], point[1]), (0, 0), textcoords="offset points", **PLAIN_TEXT, **style
        )
