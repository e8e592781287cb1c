"""Scores of forecasts against the truth, and what a forecast costs."""

from wast.metrics.cost import count_multiply_adds, count_parameters
from wast.metrics.derived import skill, value_range
from wast.metrics.protocol import DEFAULT_METRICS, METRICS, PROTOCOLS, Scoring
from wast.metrics.scorer import Scorer, Scores, score

__all__ = [
    "DEFAULT_METRICS",
    "METRICS",
    "PROTOCOLS",
    "Scorer",
    "Scores",
    "Scoring",
    "count_multiply_adds",
    "count_parameters",
    "score",
    "skill",
    "value_range",
]
