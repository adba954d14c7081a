# What type checkers and editors see of the lazy imports in __init__.py. A test keeps the two lists equal.

from fastrel import datasets as datasets
from fastrel import distributed as distributed
from fastrel import metrics as metrics
from fastrel import nn as nn
from fastrel import ops as ops
from fastrel import plot as plot
from fastrel._backends import backends as backends
from fastrel._backends import use_backend as use_backend
from fastrel._notices import Notice as Notice
from fastrel.graph import Graph as Graph
from fastrel.io import as_graph as as_graph
from fastrel.io import read_graph as read_graph
from fastrel.io.results import write_table as write_table
from fastrel.models.darm import AmortizedDaRM as AmortizedDaRM
from fastrel.models.darm import DaRM as DaRM
from fastrel.models.darm import train_darm as train_darm
from fastrel.models.links.predictor import LinkPredictor as LinkPredictor
from fastrel.models.mixed import MMDCB as MMDCB
from fastrel.models.mixed import MMSB as MMSB
from fastrel.models.sbm import SBM as SBM
from fastrel.models.tracking import track as track
from fastrel.report import explore as explore
from fastrel.report import write_report as write_report
from fastrel.splits import split_links as split_links
from fastrel.statistics import evidence as evidence
from fastrel.storage.saving import load as load

__version__: str
