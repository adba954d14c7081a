"""The page put together: its text, data and script in one file."""

import base64
import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from fastrel import __version__
from fastrel.io.atomic import check_writable, write_atomically
from fastrel.io.names import printable
from fastrel.models.base import GroupModel
from fastrel.plot.names import SIDES
from fastrel.plot.style import check_model
from fastrel.report import facts
from fastrel.report.network import PageNetwork
from fastrel.report.periods import period_views
from fastrel.report.pictures import pictures
from fastrel.report.suggestions import suggestions
from fastrel.report.views import scale_views

# They share one scope, and each uses only those before it.
_SCRIPTS = (
    "dom",
    "data",
    "search",
    "download",
    "layout",
    "scene",
    "draw",
    "map",
    "gestures",
    "panels",
    "main",
)


@dataclass(frozen=True, repr=False)
class Report:
    """A page that needs no other file and no network. A notebook shows it; `html` is its text."""

    html: str

    def save(self, path: str | os.PathLike) -> None:
        write_atomically(Path(path).expanduser(), self.html.encode())

    def __repr__(self) -> str:
        return f"Report({len(self.html) / 1000:,.0f} kB: show it in a notebook, or save it)"

    def _repr_html_(self) -> str:
        # The frame keeps the page's script and styles apart from the notebook's.
        return (
            '<div><iframe title="fastrel report" sandbox="allow-scripts allow-downloads" '
            'allow="clipboard-write *" style="width: 100%; height: 820px; border: 0" '
            f'srcdoc="{escape(self.html)}"></iframe></div>'
        )


def explore(
    model: GroupModel,
    *,
    title: str = "Groups",
    notes: Iterable[str] = (),
    group_names: Any = None,
    columns: Iterable[str] | None = None,
    periods: Any = None,
) -> Report:
    """The page in which a reader goes from the whole graph to a group, to a node and back, for a notebook.

    Parameters
    ----------
    notes : sentences to list under what was read.
    group_names : a list, or a dict by number. Other groups are named after what marks them, or their members.
    columns : the attributes and features that the page may show and describe groups by. By default, all.
    periods : a table of `node`, `period`, `group` and `confidence`, as `fastrel.track` returns.

    >>> graph, _ = fastrel.datasets.planted_partition(300, 3)
    >>> fastrel.explore(fastrel.SBM().fit(graph), title="Three teams")
    Report(... kB: show it in a notebook, or save it)
    """
    check_model(model)
    network = PageNetwork(model.graph_, columns)
    by_period = [] if periods is None else period_views(periods, network)
    views, fitted = scale_views(model, network, group_names)
    answer = facts.answer(model)
    links = suggestions(model, network) if answer.has_groups else []
    data = network.packed() | {
        "views": views + by_period,
        "fittedView": fitted,
        "hasGroups": answer.has_groups,
        "overlaps": answer.overlaps,
        "sideNames": SIDES,
        "suggestions": [
            {"ends": ends.tolist(), "chance": link.chance, "reasons": link.reasons}
            for link in links
            if (ends := network.numbers[list(link.ends)]).max() < len(network.order)
        ],
    }
    folder = files(__package__) / "scripts"
    script = '"use strict";\n' + "\n".join((folder / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    page = _template().render(
        title=printable(str(title)),
        notes=[printable(str(note)) for note in ([notes] if isinstance(notes, str) else notes)],
        version=__version__,
        network=network,
        data=data,
        answer=answer,
        links=links,
        read=facts.about_input(model.graph_),
        fit=facts.about_fit(model),
        diagnostics=facts.diagnostics(model),
        pictures=pictures(model, views[fitted]["names"], answer.has_groups),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return Report(page)


def write_report(model: GroupModel, path: str | os.PathLike, **options: Any) -> None:
    """Write the page of `explore`, whose options it takes, as one file that needs no network.

    >>> graph, _ = fastrel.datasets.planted_partition(300, 3)
    >>> fastrel.write_report(fastrel.SBM().fit(graph), "report.html", title="Three teams")
    """
    check_writable(Path(path).expanduser())
    explore(model, **options).save(path)


def _template() -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.filters |= {"fmt": format, "figure": _figure}
    return templates.get_template("page.html")


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"
