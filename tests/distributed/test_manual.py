"""The manual's scripts, started by torchrun as it says."""

import re
import socket
import subprocess
import sys

import pandas as pd

import fastrel
from tests.distributed.launch import ENVIRONMENT, ROOT


def test_the_manuals_script(tmp_path):
    graph, _ = fastrel.datasets.planted_partition(300, 3, mean_degree=10, mixing=0.1)
    links = pd.DataFrame(graph.edges, columns=["source", "target"])
    links.to_csv(tmp_path / "links.csv", index=False)
    for rank in range(2):
        links[rank::2].to_parquet(tmp_path / f"links-{rank}.parquet", index=False)
    page = (ROOT / "docs" / "distributed.md").read_text("utf-8")
    (tmp_path / "fit.py").write_text(re.search(r'```python title="fit.py"\n(.*?)```', page, re.DOTALL)[1])
    with socket.create_server(("127.0.0.1", 0)) as probe:
        meeting = ["--master-addr=127.0.0.1", f"--master-port={probe.getsockname()[1]}"]
    command = [sys.executable, "-m", "torch.distributed.run", *meeting, "--nproc-per-node=2", "fit.py"]
    with subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT) as torchrun:
        try:
            assert torchrun.wait(900) == 0
        finally:
            torchrun.terminate()  # it then stops its ranks

    pooled = fastrel.load(tmp_path / "pooled.fastrel")
    assert (pooled.memberships_ == fastrel.MMDCB(n_chains=4).fit(graph).memberships_).all()
    rows = pd.concat(pd.read_parquet(tmp_path / f"groups-{rank}.parquet") for rank in range(2))
    expected = fastrel.MMDCB(50).fit(graph).to_frame()
    pd.testing.assert_frame_equal(rows.sort_values("node", ignore_index=True), expected, check_exact=True)
