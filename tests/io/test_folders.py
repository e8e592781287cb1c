"""Sequences kept in several files."""

import gzip
import zipfile

import cv2
import h5py
import numpy as np
import pytest
import tifffile
import xarray as xr
from PIL import ExifTags, Image

from tests.io.saving import (
    as_frames,
    field,
    hours,
    moving,
    noise,
    save_folder,
    save_video,
    zip_folder,
)
from wast import InputError, open_source, read_clip
from wast.io import joining


@pytest.mark.parametrize("given", ["folder", "zip", "stored zip", "uploads"])
def test_natural_order_without_the_strays(tmp_path, given):
    folder = save_folder(tmp_path / "my frames", moving(12))
    (folder / "frame3.png").rename(folder / "Frame3.PNG")
    for stray in (".DS_Store", "._frame1.png", "Thumbs.db", "notes.txt", "preview.mp4"):
        (folder / stray).write_bytes(b"\0\5\26\7")
    Image.new("RGB", (5, 5)).save(folder / "legend.png")
    (folder / "frame5 copy.png").write_bytes((folder / "frame5.png").read_bytes())
    save_folder(folder / "__MACOSX", moving(3))
    if given == "uploads":
        path = sorted((file for file in folder.iterdir() if file.is_file()), reverse=True)
    elif given != "folder":
        method = zipfile.ZIP_STORED if given == "stored zip" else zipfile.ZIP_DEFLATED
        path = zip_folder(folder, tmp_path / "a.zip", method)
    clip = read_clip(folder if given == "folder" else path)
    np.testing.assert_array_equal(clip.frames, as_frames(moving(12)))
    assert "Left out" in clip.describe()


@pytest.mark.parametrize(
    "names",
    [
        ["t=0.25", "t=0.5", "t=1.0", "t=1.125"],
        ["run_1.2", "run_1.9", "run_1.10", "run_1.11"],
        ["frame.8", "frame.9", "frame.10", "frame.11"],
        ["a", "b", "c", "d"],
        ["shot", "shot (2)", "shot (3)", "shot (10)"],
        ["z_20191231T2300", "y_20200101T0000", "x_20200101T0100", "w_20200101T0200"],
    ],
)
def test_order_follows_names_as_people_mean_them(tmp_path, names):
    for number, name in enumerate(names):
        np.save(tmp_path / f"{name}.npy", np.full((5, 6), float(number)))
    assert read_clip(tmp_path).frames[:, 0, 0, 0].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("scalar", [True, False])
def test_one_netcdf_a_step_goes_by_the_time_inside(tmp_path, scalar):
    air = field()
    for name, step in zip("edcba", (0, 1, 2, 3, 5), strict=True):
        air[step if scalar else [step]].to_netcdf(tmp_path / f"{name}.nc")
    clip = read_clip(tmp_path)
    xr.testing.assert_identical(clip.to_xarray(), air[[0, 1, 2, 3, 5]])
    assert "uneven, from 1 hour to 2 hours" in clip.describe()


def test_files_that_follow_on_are_joined_and_separate_events_are_not(tmp_path):
    air = field(12)
    air[6:].to_netcdf(tmp_path / "a.nc")
    air[:6].to_netcdf(tmp_path / "b.nc")
    field(4, "2021-05-05").to_netcdf(tmp_path / "c.nc")
    source = open_source(tmp_path)
    assert source.lengths == (12, 4)
    xr.testing.assert_identical(source.read(4, 4).to_xarray(), air[4:8])


def test_a_large_folder_is_opened_by_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(joining, "_OPENED_AT_ONCE", 16)
    folder = save_folder(tmp_path / "frames", moving(40, 6, 6))
    (folder / "frame33.png").write_bytes(b"")
    source = open_source(folder)
    np.testing.assert_array_equal(source.read(5, 20).frames, as_frames(moving(40, 6, 6))[5:25])
    with pytest.raises(InputError, match=r"'frame33\.png' is empty"):
        source.read(30)


def test_a_folder_of_sequences_has_a_clip_for_each(tmp_path):
    save_folder(tmp_path / "scenes" / "scene 10", moving(4))
    save_folder(tmp_path / "scenes" / "scene 2", moving(5))
    save_folder(tmp_path / "scenes" / "scene 3", moving(3, 32, 64)[..., 0])
    source = open_source(tmp_path / "scenes")
    assert (source.lengths, source.clip_name(1)) == ((5, 3, 4), "scene 3")
    cropped = as_frames(moving(3, 32, 64))[:, [0, 0, 0], :, 8:-8]
    np.testing.assert_array_equal(source.read(clip=1).frames, cropped)
    for frames in (4, 6):
        save_video(tmp_path / f"{frames}.mp4", moving(frames))
    assert open_source([tmp_path / "6.mp4", tmp_path / "4.mp4"]).lengths == (4, 6)


def test_two_series_in_one_folder_are_not_shuffled_together(tmp_path):
    folder = save_folder(tmp_path / "frames", moving(4))
    for number in range(4):
        Image.new("L", (48, 32)).save(folder / f"frame{number}_mask.png")
    source = open_source(folder)
    assert (source.lengths, source.clip_name(1)) == ((4, 4), "frame*_mask.png")
    np.testing.assert_array_equal(source.read().frames, as_frames(moving(4)))


def test_a_zip_of_one_file_is_that_file(tmp_path):
    (tmp_path / "download").mkdir()
    field().to_netcdf(tmp_path / "download" / "data_0.nc")
    path = zip_folder(tmp_path / "download", tmp_path / "download.nc")  # As Copernicus sends it.
    xr.testing.assert_identical(read_clip(path).to_xarray(), field())


def test_a_frame_of_another_size_is_named(tmp_path):
    folder = save_folder(tmp_path / "frames", moving(4))
    Image.new("RGB", (5, 6)).save(folder / "frame2.png")
    with pytest.raises(InputError, match=r"'frame2.png' has size 6 × 5 where .* 32 × 48"):
        open_source(folder)


def test_a_file_for_each_variable_is_a_choice(tmp_path):
    field().to_netcdf(tmp_path / "air.nc")
    field(seed=1).rename("dew").to_netcdf(tmp_path / "dew.nc")
    with pytest.raises(InputError, match="'air', 'dew'"):
        open_source(tmp_path)
    np.testing.assert_array_equal(read_clip(tmp_path, "dew").frames[:, 0], field(seed=1))


def test_photos_are_upright_and_in_the_order_taken(tmp_path):
    for second, name in enumerate(["IMG_9998", "IMG_9999", "IMG_0001"]):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = 6  # Turn clockwise to show.
        taken = {ExifTags.Base.DateTimeOriginal: f"2020:01:01 00:00:0{second}"}
        exif.get_ifd(ExifTags.IFD.Exif).update(taken)
        Image.fromarray(moving(9)[4 * second]).save(tmp_path / f"{name}.JPG", exif=exif, quality=98)
    expected = np.rot90(as_frames(moving(9)[::4]), -1, axes=(2, 3))
    assert np.abs(read_clip(tmp_path).frames - expected).mean() < 0.03


@pytest.mark.parametrize(("suffix", "channels"), [("png", 1), ("png", 3), ("tif", 1), ("tif", 3)])
def test_sixteen_bit_frames_keep_their_values(tmp_path, suffix, channels):
    values = noise(3, 6, 7, channels, dtype="u2") * 301
    for number, frame in enumerate(values):
        cv2.imwrite(str(tmp_path / f"{number}.{suffix}"), frame[..., ::-1])
    np.testing.assert_array_equal(read_clip(tmp_path).frames, values.transpose(0, 3, 1, 2))


def test_geotiff_no_data_is_missing(tmp_path):
    for day in (1, 2):
        tags = [(42113, "s", 0, "-9999", True)]
        values = np.float32([[day, -9999]] * 2)
        tifffile.imwrite(
            tmp_path / f"rain.2020.01.0{day}.tif", values, extratags=tags, metadata=None
        )
    clip = read_clip(tmp_path)
    np.testing.assert_array_equal(clip.frames[:, 0, 0], [[1, np.nan], [2, np.nan]])
    np.testing.assert_array_equal(clip.times, hours(25)[::24])


def test_odim_composites(tmp_path):
    for hour in (0, 1):
        with h5py.File(tmp_path / f"{9 - hour}.hdf", "w") as file:
            file["dataset1/data1/data"] = np.uint8([[0, 10 + hour, 255]] * 2)
            packing = {"gain": 0.5, "offset": 1.0, "nodata": 255.0, "undetect": 0.0}
            file.create_group("dataset1/what").attrs.update(quantity=np.bytes_("RATE"), **packing)
            file.create_group("what").attrs.update(date="20200101", time=f"0{hour}0000")
    clip = read_clip(tmp_path)
    np.testing.assert_array_equal(clip.frames[:, 0, 0], [[0, 6, np.nan], [0, 6.5, np.nan]])
    np.testing.assert_array_equal(clip.times, hours(2))
    assert (clip.variable, clip.units) == ("RATE", "mm/h")


def _knmi(path):
    with h5py.File(path) as file:
        return file["image1/image_data"][:], 65535, 0.01, 0


def _fmi(path):
    return np.frombuffer(gzip.decompress(path.read_bytes())[-1226 * 760 :], "u1"), 255, 0.5, -32


def _mch(path):
    with Image.open(path) as image:
        return np.asarray(image), 255, 1, 0


@pytest.mark.parametrize(
    ("name", "stored", "time"),
    [
        ("knmi_20100826", _knmi, "2010-08-26T00:10"),
        ("fmi_20160928", _fmi, "2016-09-28T14:55"),
        ("mch_20160711", _mch, "2016-07-11T20:55"),
    ],
)
def test_real_radar(shared, name, stored, time):
    files = sorted((shared / "data" / "radar" / name).iterdir())[:4]
    values, missing, gain, offset = stored(files[2])
    clip = read_clip(files, start=2, count=1)
    expected = np.where(values == missing, np.nan, gain * values.astype(float) + offset)
    np.testing.assert_allclose(clip.frames.ravel(), expected.ravel(), rtol=1e-6)
    assert clip.times[0] == np.datetime64(time)
