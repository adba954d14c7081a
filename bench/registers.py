"""Registers, spills and occupancy of the CUDA pair kernels, as ptxas compiles them. It needs nvcc and no GPU.

Usage: python -m bench.registers
"""

import re
import subprocess
from pathlib import Path

SOURCES = Path(__file__).parents[1] / "csrc"
# An H100's multiprocessor. Registers are handed out eight to a thread, and in four equal banks.
REGISTERS, MOST_WARPS, MOST_BLOCKS = 65_536, 64, 32
ENTRY = re.compile(
    r"entry function '.*?run_body<(.*?)>\("
    r".*?(\d+) bytes stack frame, (\d+) bytes spill stores.*?Used (\d+) registers",
    re.DOTALL,
)


def main():
    command = [
        "nvcc",
        "-std=c++17",
        "-O3",
        "-arch=sm_90",
        "-cubin",
        "-Xptxas=-v",
        "-I",
        SOURCES,
        "-o",
        "/dev/null",
    ]
    report = subprocess.run([*command, SOURCES / "cuda/pairs.cu"], stderr=subprocess.PIPE, text=True)
    if report.returncode:
        raise SystemExit(report.stderr)
    names = subprocess.check_output(["c++filt"], input=report.stderr, text=True)
    names = re.sub(r"fastrel::|\(anonymous namespace\)::| (?=>)", "", names)
    print("| kernel | registers | bytes spilt | bytes of stack | warps that the registers allow |")
    print("| --- | --- | --- | --- | --- |")
    for name, stack, spilt, registers in sorted(ENTRY.findall(names)):
        most = MOST_BLOCKS if "Body" in name else MOST_WARPS  # Those blocks are single warps.
        warps = min(REGISTERS // 4 // (32 * -(-int(registers) // 8) * 8) * 4, most)
        print(f"| `{name}` | {registers} | {spilt} | {stack} | {warps} |")


if __name__ == "__main__":
    main()
