"""Draws the picture in docs/pictures.md: python docs/figures/make.py"""

import io
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import fastrel

graph, _ = fastrel.datasets.mixed_membership(
    700, 7, mean_degree=12, mixing=0.03, overlap=0.15, random_state=1
)
model = fastrel.MMDCB().fit(graph)

figure = Figure((10, 4.8), layout="constrained")
left, right = figure.subplots(1, 2, width_ratios=(1.25, 1))
fastrel.plot.groups(model, ax=left)
fastrel.plot.adjacency(model, ax=right)
figure.savefig(stream := io.BytesIO(), dpi=120)
image = Image.open(stream).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=300)
image.save(Path(__file__).with_name("groups.png"), optimize=True)
