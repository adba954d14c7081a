"""Find the groups and the missing links in a network."""

import os
from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# GNU OpenMP's threads spin for milliseconds while they wait for each other. Where other programs hold some of
# the cores, that makes a fit up to 30 times slower. The setting is read when torch or a kernel first loads.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")

# Names load on first use, so that `import fastrel` does not wait for torch or Numba.
_HOMES = {
    "Graph": "fastrel.graph",
    "Notice": "fastrel._notices",
    "as_graph": "fastrel.io",
    "read_graph": "fastrel.io",
    "backends": "fastrel._backends",
    "use_backend": "fastrel._backends",
    "DaRM": "fastrel.models.darm",
    "train_darm": "fastrel.models.darm",
    "AmortizedDaRM": "fastrel.models.darm",
    "SBM": "fastrel.models.sbm",
    "MMDCB": "fastrel.models.mixed",
    "MMSB": "fastrel.models.mixed",
    "LinkPredictor": "fastrel.models.links.predictor",
    "evidence": "fastrel.statistics",
    "track": "fastrel.models.tracking",
    "load": "fastrel.storage.saving",
    "explore": "fastrel.report",
    "write_report": "fastrel.report",
    "write_table": "fastrel.io.results",
    "split_links": "fastrel.splits",
}
_SUBMODULES = ("datasets", "distributed", "metrics", "nn", "ops", "plot")

__all__ = [*_HOMES, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name in _SUBMODULES:
        return import_module(f"fastrel.{name}")
    raise AttributeError(f"module 'fastrel' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
