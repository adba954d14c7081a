"""Times the report in Chromium: python -m bench.report [GRAPH…]

Opening runs until the map is on the screen. Panning is a drag of 60 steps, one a frame, after zooming in.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import fastrel
from bench.graphs import load_graph

GRAPHS = ["cora", "pubmed", "ca-astroph", "com-dblp"]
NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
# The map's own events, since the test tool's mouse waits for a frame or two after each step.
DRAG = """async () => {
  const canvas = document.getElementById("map");
  const box = canvas.getBoundingClientRect();
  const at = (step) => ({ pointerId: 1, clientX: box.left + 300 + 3 * step, clientY: box.top + 200 + step });
  canvas.dispatchEvent(new PointerEvent("pointerdown", at(0)));
  const times = [];
  for (let step = 0; step <= 60; step++) {
    canvas.dispatchEvent(new PointerEvent("pointermove", at(step)));
    times.push(await new Promise(requestAnimationFrame));
  }
  canvas.dispatchEvent(new PointerEvent("pointerup", at(60)));
  return times;
}"""


def milliseconds(page, action):
    """From the start of some JavaScript to the next frame."""
    return page.evaluate(
        f"async () => {{ const start = performance.now(); {action}; await {NEXT_FRAME};"
        "return performance.now() - start; }"
    )


def in_browser(browser, path):
    page = browser.new_page(viewport={"width": 1280, "height": 800}, reduced_motion="reduce")
    page.goto(path.as_uri())
    opening = page.evaluate(f"{NEXT_FRAME}.then(() => performance.now())")
    group = milliseconds(page, "document.querySelector('#panel li a').click()")
    if page.evaluate("Boolean(DATA.nodes.x)"):
        milliseconds(page, "go({})")
    milliseconds(page, "map.zoom(1.6)")
    redraw = milliseconds(page, "map.draw()")
    before = page.evaluate("map.camera.x")
    frames = np.diff(page.evaluate(DRAG))
    assert page.evaluate("map.camera.x") < before, "the drag did not move the map"
    search = milliseconds(
        page, "byId('search').value = '123'; byId('search').dispatchEvent(new Event('input'))"
    )
    page.close()
    return opening, np.median(frames), frames.max(), redraw, group, search


def main(names):
    print("graph, nodes, links, MB, seconds to write; then milliseconds:")
    print("to open, median frame, worst frame, to redraw, to open a group, first search")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        for name in names:
            model, path = fastrel.SBM(assortative=True).fit(load_graph(name)[0]), Path(folder, "report.html")
            model.to_frame(), model.top_links(20)  # what the model has put off is not the report's time
            start = time.process_time()
            fastrel.write_report(model, path)
            writing = time.process_time() - start
            times = np.median([in_browser(browser, path) for _ in range(3)], axis=0)
            cells = [name, f"{model.graph_.n_nodes:,}", f"{model.graph_.n_edges:,}"]
            cells += [f"{path.stat().st_size / 1e6:.1f}", f"{writing:.1f}", *(f"{ms:,.0f}" for ms in times)]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or GRAPHS)
