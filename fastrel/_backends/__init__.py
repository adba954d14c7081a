"""Which implementation of the kernels runs, where, and on how many threads."""

import os
import sys

from fastrel._backends.dispatch import (
    Backend,
    backend_for,
    backends,
    pick_device,
    resolve_device,
    use_backend,
)
from fastrel._backends.threads import limit_threads, n_threads

# Run from a checkout, the source folder hides the installed package. Its extensions still serve.
_copies = (os.path.join(folder, "fastrel", "_backends") for folder in sys.path)
__path__ += [copy for copy in _copies if os.path.isdir(copy) and copy not in __path__]

__all__ = [
    "Backend",
    "backend_for",
    "backends",
    "limit_threads",
    "n_threads",
    "pick_device",
    "resolve_device",
    "use_backend",
]
