"""The paper's Tables 1 and 3 and its two ablations: `python -m bench.darm_tables [--seeds N]`."""

import argparse

from bench import amortized, darm_quality

TABLES = {
    "Table 1: generated graphs": amortized.paper,
    "Table 3: groups": darm_quality.groups,
    "Table 3: links": darm_quality.links,
    "Numbers of pioneers and of layers": darm_quality.options,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    n_seeds = parser.parse_args().seeds
    for title, table in TABLES.items():
        print(f"\n## {title}\n")
        table(n_seeds=n_seeds)
