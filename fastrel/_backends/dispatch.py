"""Finding the back ends, choosing one, and calling its kernels."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any

from joblib import cpu_count

from fastrel._backends.threads import n_threads

if TYPE_CHECKING:
    import torch

_PUBLIC = ("cuda", "cpp", "numba")
# For tests and benchmarks: one instruction set of the C++ code, and the CUDA code on host threads.
VARIANTS = ("cpp-avx512", "cpp-avx2", "cpp-baseline", "cuda-host")

# Measured on an H100: starting CUDA, and the gain over one CPU thread once the card is full.
_GPU_START_SECONDS = 1.0
_GPU_SPEEDUP = 100

_forced: ContextVar[Backend | None] = ContextVar("forced_backend", default=None)


@dataclass(frozen=True)
class Backend:
    """One implementation of the kernels. All take the same keyword arguments."""

    name: str
    extension: ModuleType | None = None

    @cached_property
    def family(self) -> str:
        """The source that it runs: "cuda", "cpp" or "numba"."""
        return self.name.partition("-")[0]

    @property
    def device_type(self) -> str:
        return "cuda" if self.name == "cuda" else "cpu"

    def run(self, kernel: str, /, **arguments: Any) -> None:
        """Call a kernel on numbers and on contiguous arrays or tensors, which it trusts to be checked."""
        if self.extension is None:
            from fastrel._backends.numba import run

            run(kernel, arguments)
        elif self.device_type == "cpu":
            getattr(self.extension, kernel)(n_threads=n_threads(), device=0, stream=0, **arguments)
        else:
            import torch

            device = next(x.device.index for x in arguments.values() if isinstance(x, torch.Tensor))
            with torch.cuda.device(device):
                stream = torch.cuda.current_stream().cuda_stream
                getattr(self.extension, kernel)(n_threads=1, device=device, stream=stream, **arguments)


def backends() -> list[str]:
    """The usable back ends among "cuda", "cpp" and "numba", best first."""
    return [name for name in _PUBLIC if find_backend(name)]


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Run the block's kernels on the back end `name`, or raise ValueError if it is not usable here."""
    backend = find_backend(name) if name in _PUBLIC + VARIANTS else None
    if backend is None:
        cause = f": {_cuda_problem()}" if name == "cuda" else ""
        raise ValueError(
            f"the back end {name!r} is not available{cause}; choose from {', '.join(backends())}"
        )
    token = _forced.set(backend)
    try:
        yield
    finally:
        _forced.reset(token)


def backend_for(device: str | torch.device = "auto") -> Backend:
    """The back end that serves a device; for "auto", the forced or best one."""
    kind = str(device).partition(":")[0]
    if kind not in ("auto", "cpu", "cuda"):
        raise ValueError(f"device must be 'auto', 'cpu' or 'cuda', not {str(device)!r}")
    if forced := _forced.get():
        if kind not in ("auto", forced.device_type):
            raise ValueError(
                f"the back end {forced.name!r} was forced, and cannot run on the device {kind!r}"
            )
        return forced
    if kind != "cpu" and (cuda := find_backend("cuda")):
        return cuda
    if kind == "cuda":
        raise ValueError(f"the device 'cuda' is not available: {_cuda_problem()}")
    return find_backend("cpp") or Backend("numba")


def pick_device(device: str | torch.device, cpu_seconds: float, host_seconds: float = 0.0) -> str:
    """`device`, with "auto" replaced by "cpu" or "cuda", whichever should end a job sooner.

    The job takes about `cpu_seconds` on one CPU thread. On a GPU, Python and the launches take
    `host_seconds`, however fast the card is. Work these out from sizes, never from a clock: the two devices
    round differently, and a seed must give one result. For the same reason the machine's cores count here,
    and `n_threads` does not. A job that stays on the CPU loads neither torch nor the CUDA driver.
    """
    if str(device) != "auto":
        return str(device)
    on_gpu = _GPU_START_SECONDS + max(host_seconds, cpu_seconds / _GPU_SPEEDUP)
    on_cpu = cpu_seconds / cpu_count() ** 0.5  # A job near the balance is too small to fill many cores.
    return backend_for("cpu" if on_cpu <= on_gpu and not _forced.get() else "auto").device_type


def resolve_device(device: str | torch.device) -> torch.device:
    """The torch device that a model's `device` option means."""
    import torch

    kind = backend_for(device).device_type
    index = str(device).partition(":")[2]
    if kind == "cpu" or not index:
        return torch.device(kind)
    if not index.isdecimal() or int(index) >= torch.cuda.device_count():
        raise ValueError(
            f"the device {str(device)!r} is not available: found {torch.cuda.device_count()} GPU(s)"
        )
    return torch.device(kind, int(index))


@cache
def find_backend(name: str) -> Backend | None:
    """The back end or variant `name`, if it was built and this machine can run it."""
    family, _, variant = name.partition("-")
    if family == "numba":
        return Backend(name)
    if family == "cuda":
        extension = _extension(name.replace("-", "_"))
        usable = extension and (variant == "host" or not _cuda_problem())
        return Backend(name, extension) if usable else None
    baseline = _extension("cpp_baseline")
    for instruction_set in baseline.instruction_sets() if baseline else ():
        if variant in ("", instruction_set) and (extension := _extension(f"cpp_{instruction_set}")):
            return Backend(name, extension)
    return None


def _extension(stem: str) -> ModuleType | None:
    name = f"fastrel._backends._{stem}"
    return import_module(name) if find_spec(name) else None


def _cuda_problem() -> str:
    """Why the CUDA back end cannot run here, or "" if it can."""
    extension = _extension("cuda")
    if extension is None:
        return "fastrel was built without CUDA; install it again where nvcc 12 or later is on the PATH"
    # Asked first, so that a machine without a GPU need not load torch.
    if problem := extension.driver_problem():
        return problem
    import torch

    if not torch.cuda.is_available():
        return f"there is a GPU, but this build of torch ({torch.__version__}) cannot use it"
    return extension.device_problem(torch.cuda.current_device())
