"""The numbers behind each view of the explorer. Start with `compare`; the rest take its result."""

from wast.analysis.choice import Suitability, assess, best_checkpoint
from wast.analysis.comparison import Comparison, compare
from wast.analysis.export import NUMBER_FORMATS, write_numbers
from wast.analysis.hffl import HFFLBreakdown, hffl_breakdown, hffl_settings
from wast.analysis.internals import (
    BlockInfo,
    Dependence,
    FrequencyAttention,
    Internals,
    Kernels,
    dependence,
    has_internals,
    kernels,
    look_inside,
)
from wast.analysis.interventions import (
    AddNoise,
    Change,
    DropFrame,
    FlattenAttention,
    ScaleBand,
    SkipBlock,
    rank_bands,
    what_if,
)
from wast.analysis.scores import scorecard, scores_by_lead
from wast.analysis.subbands import (
    BANDS,
    WAVELETS,
    band_energy,
    decompose,
    energy_kept,
    error_by_band,
    level_of,
    max_levels,
)
from wast.ops.wavelet import describe_band

__all__ = [
    "BANDS",
    "NUMBER_FORMATS",
    "WAVELETS",
    "AddNoise",
    "BlockInfo",
    "Change",
    "Comparison",
    "Dependence",
    "DropFrame",
    "FlattenAttention",
    "FrequencyAttention",
    "HFFLBreakdown",
    "Internals",
    "Kernels",
    "ScaleBand",
    "SkipBlock",
    "Suitability",
    "assess",
    "band_energy",
    "best_checkpoint",
    "compare",
    "decompose",
    "dependence",
    "describe_band",
    "energy_kept",
    "error_by_band",
    "has_internals",
    "hffl_breakdown",
    "hffl_settings",
    "kernels",
    "level_of",
    "look_inside",
    "max_levels",
    "rank_bands",
    "scorecard",
    "scores_by_lead",
    "what_if",
    "write_numbers",
]
