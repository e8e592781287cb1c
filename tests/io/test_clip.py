"""Clips: wrapping arrays, describing themselves, and carrying time on."""

import numpy as np
import pytest
import torch

from tests.io.saving import field, noise
from wast import Clip, InputError


@pytest.mark.parametrize(
    ("past", "following"),
    [
        ("2020-01-01T00 2020-01-01T06", "2020-01-01T12 2020-01-01T18"),
        ("2020-01-01 2020-01-02 2020-01-03 2020-01-05", "2020-01-06 2020-01-07"),
        ("2019-11-01 2019-12-01 2020-01-01", "2020-02-01 2020-03-01"),
        ("2019-07-01 2019-08-01 2019-09-01", "2019-10-01 2019-11-01"),
        ("2019-11-30 2019-12-31 2020-01-31", "2020-02-29 2020-03-31"),
        ("2020-11-16T00 2020-12-16T12", "2021-01-16T12 2021-02-15T00"),
        ("2018-01-01 2019-01-01", "2020-01-01 2021-01-01"),
        ("2020-01-10 2020-02-09 2020-03-10", "2020-04-09 2020-05-09"),
        ("2020-01-31 2020-02-01", "2020-02-02 2020-02-03"),
    ],
)
def test_time_goes_on_by_the_calendar(past, following):
    times = np.array(past.split(), "datetime64[ns]")
    forecast = Clip(np.zeros((len(times), 1, 2, 2)), times=times).continued(np.zeros((2, 1, 2, 2)))
    np.testing.assert_array_equal(forecast.times, np.array(following.split(), "datetime64[ns]"))


def test_one_frame_of_a_longer_clip_still_knows_the_step():
    clip = Clip.of(field())
    np.testing.assert_array_equal(clip[2:3].continued(clip.frames[:2]).times, clip.times[3:5])


def test_tensors_and_masked_arrays_are_taken():
    values = noise(2, 1, 3, 4)
    tensor = torch.tensor(values, dtype=torch.bfloat16, requires_grad=True)
    np.testing.assert_array_equal(Clip.of(tensor).frames, values)
    np.testing.assert_array_equal(
        Clip.of(torch.from_numpy(values)).frames, values / np.float32(255)
    )
    masked = Clip.of(np.ma.masked_greater(values.astype(int), 60))
    np.testing.assert_array_equal(masked.frames, np.where(values > 60, np.nan, values))


@pytest.mark.parametrize("past", ["rain.nc", np.zeros((4, 5, 6)), [np.zeros(2), np.zeros(3)]])
def test_other_things_are_refused(past):
    with pytest.raises(InputError, match="Frames must"):
        Clip.of(past)


def test_a_description_has_all_that_was_understood():
    air = field().copy(data=np.linspace(250, 300, 288).reshape(6, 6, 8))
    air[1:4, :3] = np.nan
    assert Clip.of(air).describe() == (
        "xarray data: 6 frames of 6 × 8 (height × width), 1 channel, axes tyx, variable air, in K, "
        "from 2020-01-01 00:00 to 2020-01-01 05:00 in steps of 1 hour. "
        "Values run from 250 to 300, and 25% are missing."
    )
