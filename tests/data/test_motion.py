import numpy as np

from wast.data.scenarios.motion import AugmentedWindows


def test_cuts_and_repeated_frames_lie_only_in_the_past():
    brightening = np.arange(40, 240, dtype=np.uint8)[:, None, None].repeat(8, 1).repeat(8, 2)
    windows = AugmentedWindows(lambda: [([brightening], 1)], 4, 4, generated=0, upright=True)
    rng = np.random.default_rng(0)
    steps = np.diff([windows.draw_crop(0, rng, 8) for _ in range(600)], axis=1)
    repeats, cuts = ~steps.any((2, 3, 4)), np.abs(steps.mean((2, 3, 4))) > 0.1
    for found in repeats, cuts:
        assert 0 < found[:, :3].any(1).mean() < 0.05
        assert not found[:, 3:].any()
