"""The page's pictures and text, put together."""

import base64
import hashlib
import io
import os
import warnings
from collections.abc import Iterable
from pathlib import Path

import jinja2
import matplotlib.style
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from fastrel import __version__, plot
from fastrel.io.atomic import check_writable, write_atomically
from fastrel.models.base import GroupModel
from fastrel.plot.colours import group_colours
from fastrel.plot.style import check_model
from fastrel.plot.traces import has_trace
from fastrel.report import facts


def write_report(
    model: GroupModel, path: str | os.PathLike, *, title: str = "Groups", notes: Iterable[str] = ()
) -> None:
    """Write a page with what was read, what was found and how surely, the missing links, and a node search.

    It needs no other file and no network. `notes` are listed under what was read.

    >>> graph, _ = fastrel.datasets.planted_partition(300, 3)
    >>> fastrel.write_report(fastrel.SBM().fit(graph), "report.html", title="Three teams")
    """
    check_model(model)
    path = Path(path).expanduser()
    check_writable(path)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters |= {"fmt": format, "figure": _figure}
    script = templates.get_template("search.js").render()
    page = templates.get_template("page.html").render(
        title=title,
        notes=[notes] if isinstance(notes, str) else list(notes),
        version=__version__,
        model=model,
        options=model._options_repr(),
        read=facts.about_input(model.graph_),
        found=facts.about_groups(model),
        certainty=facts.about_certainty(model),
        groups=facts.group_rows(model),
        links=facts.missing_links(model),
        index=facts.search_index(model),
        colours=list(map(to_hex, group_colours(model))),
        pictures=_pictures(model),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_atomically(path, page.encode(errors="backslashreplace"))


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def _pictures(model: GroupModel) -> dict[str, str]:
    """PNG files in base 64, by the name of the function that drew each."""
    sizes = {
        plot.groups: (7, 6),
        plot.adjacency: (4.6, 4.6),
        plot.blocks: (5.8, 4.6),
        plot.memberships: (10, 2.3),
    }
    if has_trace(model):
        sizes[plot.trace] = (10, 2.3)
    if hasattr(model, "levels_"):
        sizes[plot.hierarchy] = (8, 1.5 + 0.2 * min(model.n_groups_, 60))
    pictures = {}
    with matplotlib.style.context("default"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # the tables show such names rightly
        for draw, size in sizes.items():
            figure, stream = Figure(size, layout="constrained"), io.BytesIO()
            draw(model, ax=figure.subplots())
            figure.savefig(stream, format="png", dpi=160, metadata={"Software": None})
            pictures[draw.__name__] = base64.b64encode(stream.getvalue()).decode()
    return pictures
