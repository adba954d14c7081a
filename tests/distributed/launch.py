"""Starts gloo ranks on loopback, as torchrun would, but leaves the others running when one dies."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
ENVIRONMENT = os.environ | {
    "OMP_NUM_THREADS": "1",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}
_RANK = """
import datetime, importlib, pathlib, sys, warnings
import torch.distributed as dist
module, function, folder, store, rank, size = sys.argv[1:]
warnings.filterwarnings("error", category=RuntimeWarning)
patience = datetime.timedelta(seconds=300)
dist.init_process_group("gloo", f"file://{store}", patience, int(size), int(rank))
getattr(importlib.import_module(module), function)(pathlib.Path(folder))
dist.destroy_process_group()
"""


def launch(function, n_ranks, folder, timeout=900):
    """Call "module:function" with `folder` on each rank. Returns each one's exit status and output."""
    meeting = folder.with_name(f"{folder.name}-{os.urandom(4).hex()}")
    meeting.mkdir()
    command = [sys.executable, "-c", _RANK, *function.split(":"), folder, meeting / "store"]
    logs, ranks = [meeting / f"{rank}.log" for rank in range(n_ranks)], []
    try:
        for rank, log in enumerate(logs):
            with log.open("w") as output:
                place = [str(rank), str(n_ranks)]
                ranks.append(
                    subprocess.Popen(command + place, cwd=ROOT, env=ENVIRONMENT, stdout=output, stderr=output)
                )
        return [(process.wait(timeout), log.read_text()) for process, log in zip(ranks, logs, strict=True)]
    finally:
        for process in ranks:
            process.kill()
            process.wait()
