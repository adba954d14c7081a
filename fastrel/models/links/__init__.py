"""Supervised link prediction."""

from fastrel.models.links.predictor import LinkPredictor

__all__ = ["LinkPredictor"]
