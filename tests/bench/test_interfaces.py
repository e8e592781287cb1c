"""The benchmark's calls keep up with the library. Nothing here depends on how long they take."""

from wast.bench.interfaces.inputs import write_inputs
from wast.bench.interfaces.library import time_library


def test_every_library_feature_is_timed_on_a_generated_field(tmp_path):
    field, video = write_inputs(tmp_path, large=False)
    rows = list(time_library([field], repeats=1))
    assert {"read the last window", "predict", "inspect", "evaluate 4 windows"} <= {
        row["feature"] for row in rows if row["input"] == field.name
    }
    assert all(row.keys() == {"feature", "interface", "input", "seconds"} for row in rows)
    assert video.path.stat().st_size > 0
