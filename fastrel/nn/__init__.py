"""Torch modules on fastrel's kernels."""

from fastrel.nn.conv import GatedConv
from fastrel.nn.gated import GatedLayer

__all__ = ["GatedConv", "GatedLayer"]
