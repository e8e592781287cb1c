"""Saved clips, opened again with each format's own library."""

import av
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageSequence

from tests.io.saving import as_frames, decoded, field, moving, noise, save_folder
from wast import Clip, InputError, read_clip, write_clip


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.TIF", "a.nc"])
@pytest.mark.parametrize("channels", [1, 2, 3])
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_arrays_read_back_the_same(tmp_path, name, channels, dtype):
    values = noise(3, channels, 7, 9, dtype=dtype)
    if dtype == "f4":
        values[1, 0, 2] = np.nan
    clip = read_clip(write_clip(values, tmp_path / name))
    np.testing.assert_array_equal(clip.frames, Clip.of(values).frames)
    assert clip.picture == (dtype == "u1")


@pytest.mark.parametrize("shape", [(5, 7, 9), (5, 7, 9, 3), (5, 2, 7, 9)])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f8"])
def test_a_forecast_is_saved_in_the_scale_and_layout_of_its_file(tmp_path, shape, dtype):
    np.save(tmp_path / "in.npy", values := noise(*shape, dtype=dtype))
    clip = read_clip(tmp_path / "in.npy")
    write_clip(clip.continued(clip.frames[-2:]), tmp_path / "out.npy")
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), values[-2:], rtol=1e-6)


@pytest.mark.parametrize("name", ["a.gif", "a.zip", "a.png", "a.npy", "a.tif", "a.mp4"])
def test_values_out_of_range_are_clipped(tmp_path, name):
    frames = np.float32([-0.3, 0.4, 0.4, 1.3])[:, None, None, None] * np.ones((1, 7, 9))
    clip = read_clip(write_clip(Clip(frames, picture=True, scale=255), tmp_path / name))
    np.testing.assert_allclose(clip.frames.mean((1, 2, 3)), [0, 0.4, 0.4, 1], atol=0.01)


@pytest.mark.parametrize("size", [(31, 45), (1, 1)])
def test_video_is_what_browsers_play(tmp_path, size):
    clip = Clip(as_frames(moving(5, *size)), picture=True, fps=30000 / 1001)
    path = write_clip(clip, tmp_path / "a.mp4")
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        assert (stream.cctx.name, stream.cctx.pix_fmt) == ("h264", "yuv420p")
        assert float(stream.average_rate) == pytest.approx(clip.fps)
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
    assert np.abs(decoded(path)[..., : size[0], : size[1]] - clip.frames).mean() < 0.03


def test_colour_gif_and_tiff(tmp_path):
    clip = Clip.of(moving(4).transpose(0, 3, 1, 2))
    with Image.open(write_clip(clip, tmp_path / "a.gif")) as image:
        frames = np.stack([frame.convert("RGB") for frame in ImageSequence.Iterator(image)])
    assert np.abs(as_frames(frames) - clip.frames).mean() < 0.03
    np.testing.assert_array_equal(tifffile.imread(write_clip(clip, tmp_path / "a.tif")), moving(4))


def test_a_field_is_shown_over_its_range_with_north_up(tmp_path):
    air = field()
    shown = read_clip(write_clip(air[:, ::-1], tmp_path / "frames")).frames[:, 0]
    np.testing.assert_allclose(shown, (air - air.min()) / (air.max() - air.min()), atol=0.003)


def test_frames_replace_an_earlier_forecast_and_nothing_else(tmp_path):
    write_clip(noise(5, 1, 6, 6), tmp_path / "out.png")
    write_clip(noise(2, 1, 6, 6), tmp_path / "out.png")
    assert len(read_clip(tmp_path / "out")) == 2
    own = save_folder(tmp_path / "own", moving(3), "frame_{:04d}.png")
    with pytest.raises(InputError, match="holds other things"):
        write_clip(noise(2, 1, 6, 6), own)
    assert len(read_clip(own)) == 3


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = write_clip(noise(2, 1, 6, 6), tmp_path / "a.npy")
    before = path.read_bytes()

    def fill_the_disk(stream, values):
        stream.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "save", fill_the_disk)
    with pytest.raises(InputError, match="no space left"):
        write_clip(noise(3, 1, 6, 6), path)
    assert [(one, one.read_bytes()) for one in tmp_path.iterdir()] == [(path, before)]
    with pytest.raises(InputError, match=r"use one of \.mp4"):
        write_clip(noise(3, 1, 6, 6), tmp_path / "a.xlsx")
