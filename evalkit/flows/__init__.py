"""Evaluation flows: nodes that run for each row, then aggregation nodes that log figures for the run."""

from evalkit.flows.flow import Flow
from evalkit.flows.folders import clone, find, gallery
from evalkit.flows.node import Node
from evalkit.flows.ports import Input
from evalkit.flows.steps import LLM, Prompt
from evalkit.flows.tools import FlowWarning, log_metric, tool

__all__ = ["LLM", "Flow", "FlowWarning", "Input", "Node", "Prompt", "clone", "find", "gallery", "log_metric", "tool"]
