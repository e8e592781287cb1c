"""Time the features as a notebook calls them."""

from collections.abc import Callable, Iterator, Sequence

from wast import analysis
from wast.bench.interfaces.inputs import WORKING_SIDE, Input
from wast.bench.interfaces.timing import MODEL, Row, timed
from wast.data import load_dataset
from wast.forecasters import Forecaster, load
from wast.io import open_source, read_clip, write_clip
from wast.training.evaluation import evaluate


def time_library(inputs: Sequence[Input], repeats: int) -> Iterator[Row]:
    yield timed("load a checkpoint", "Python", MODEL, lambda: load(MODEL), repeats)
    model = load(MODEL)
    for each in inputs:
        for feature, work in _features(model, each).items():
            yield timed(feature, "Python", each.name, work, repeats)


def _features(model: Forecaster, given: Input) -> dict[str, Callable[[], object]]:
    path, side = given.path, WORKING_SIDE
    count = model.in_frames + model.out_frames
    start = open_source(path).lengths[0] - count
    clip = read_clip(path, start=start, count=count, max_side=side)
    models: list[Forecaster | str] = [model, "optical-flow", "persistence"]
    result = analysis.compare(clip, models)
    past, saved = result.past, path.with_stem("forecast")

    def evaluation() -> object:
        dataset = load_dataset(path, model.in_frames, model.out_frames, max_side=side)
        return evaluate([model], dataset, max_windows=4, baselines=True)

    return {
        "open": lambda: open_source(path).describe(),
        "read the last window": lambda: read_clip(path, start=start, count=count, max_side=side),
        "predict": lambda: model.predict(past),
        "inspect": lambda: model.inspect(past),
        "write a forecast": lambda: write_clip(result.forecast(), saved),
        "compare and score": lambda: analysis.scorecard(analysis.compare(clip, models)),
        "error by band": lambda: analysis.error_by_band(result, levels=2),
        "HFFL": lambda: analysis.hffl_breakdown(result),
        "dependence": lambda: analysis.dependence(model, past, (0, 0, 8, 8)),
        "what if": lambda: analysis.what_if(result, [analysis.ScaleBand(1, "HHH")]),
        "rank bands": lambda: analysis.rank_bands(result),
        "evaluate 4 windows": evaluation,
    }
