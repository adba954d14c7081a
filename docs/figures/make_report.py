"""Takes the screenshot of the report, on a generated graph: python docs/figures/make_report.py"""

import io
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from playwright.sync_api import sync_playwright

import fastrel

NAMES = "Ann Bo Cy Dee Eli Fay Gus Hal Ida Jo Kit Lou Max Nia Oz Pia Quin Rae Sam Tia Uma Vic Wes Zoë"
TEAMS = np.array(["sales", "legal", "design", "support", "research", "finance"])

rng = np.random.default_rng(0)
planted, truth = fastrel.datasets.planted_partition(240, len(TEAMS), mean_degree=7, mixing=0.1)
names = rng.permutation([f"{name} {initial}." for name, initial in product(NAMES.split(), "BCDGHKLMRS")])
people = {
    "team": np.where(rng.random(len(truth)) < 0.9, TEAMS[truth], rng.choice(TEAMS, len(truth))),
    "joined": rng.integers(2008, 2025, len(truth)),
}
graph = fastrel.Graph(names[planted.links], nodes=names, attributes=pd.DataFrame(people))
report = fastrel.explore(fastrel.SBM(assortative=True).fit(graph), title="A generated company")

with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
        viewport={"width": 1120, "height": 680}
    )
    page.set_content(report.html)
    image = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
image = image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=300)
image.save(Path(__file__).with_name("report.png"), optimize=True)
