"""Takes the screenshot of the report, on a generated graph: python docs/figures/make_report.py"""

import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import fastrel

links, people = fastrel.datasets.company()
graph = fastrel.as_graph(links, attributes=people)
report = fastrel.explore(fastrel.SBM(assortative=True).fit(graph), title="A generated company")

with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
        viewport={"width": 1120, "height": 680}
    )
    page.set_content(report.html)
    image = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
image = image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=300)
image.save(Path(__file__).with_name("report.png"), optimize=True)
