"""Files as people saved them, against each format's own library."""

import json

import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
import xarray as xr
from PIL import Image, ImageSequence

from tests.io.saving import as_frames, decoded
from wast import InputError, open_source, read_clip
from wast.cli.predict import main as predict

OPTIONS = {"calcium_yxt.h5": {"axes": "yxt"}, "wind_levels_packed.nc": {"variable": "u"}}
CAUSES = {".gif": "still", ".mp3": "audio", ".csv": "table", ".hdf": "still"}


def reference(path, variable):
    if path.suffix in (".gif", ".apng", ".webp"):
        with Image.open(path) as image:
            rgba = np.stack([frame.convert("RGBA") for frame in ImageSequence.Iterator(image)])
        return as_frames(np.where(rgba[..., 3:], rgba[..., :3], 255))
    if path.suffix in (".nc", ".cdf"):
        return xr.load_dataset(path, decode_times=False)[variable].values
    if path.suffix == ".mat":
        frames = scipy.io.loadmat(path, simplify_cells=True)["video"]["frames"]
        return as_frames(np.stack([frame["cdata"] for frame in frames]))
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            return file[variable][:].transpose(2, 0, 1)
    if path.suffix in (".tif", ".npy"):
        values = tifffile.imread(path) if path.suffix == ".tif" else np.load(path)
        return values / 255 if values.dtype == np.uint8 else values
    return np.rot90(decoded(path), -1 if path.name == "video_90.mov" else 0, axes=(2, 3))


def test_wild_files(shared, tmp_path, subtests):
    for name, expected in json.loads((shared / "wild" / "expected.json").read_text()).items():
        path, options = shared / "wild" / name, OPTIONS.get(name, {})
        with subtests.test(name):
            if "refuse" in expected:
                with pytest.raises(InputError, match=CAUSES[path.suffix]):
                    read_clip(path)
                continue
            source = open_source(path, **options)
            channels, height, width = source.frame_shape
            assert source.lengths == (expected["frames"],)
            assert (height, width) == (expected["height"], expected["width"])
            assert expected["channels"] in (None, channels)
            assert expected["variable"] in (None, source.meaning.variable)
            values = reference(path, source.meaning.variable).reshape(-1, channels, height, width)
            for start in (0, len(values) // 2, len(values) - 3):
                frames = source.read(start, 3).frames
                np.testing.assert_allclose(frames, values[start : start + 3], rtol=1e-6)
            predict([str(path)], str(tmp_path / "out.npy"), "linear", 2, max_side=64, **options)
            forecast = read_clip(tmp_path / "out.npy")
            assert forecast.missing_share() <= source.scaled(64).read(-1).missing_share()


def test_grib_equals_its_netcdf_conversion(shared):
    pytest.importorskip("eccodes")
    folder = shared / "data" / "weather" / "era5_t2m_uk_2019_03"
    grib, netcdf = (read_clip(next(folder.glob(name)), start=700) for name in ("*.grib", "*.nc"))
    xr.testing.assert_allclose(grib.to_xarray(), netcdf.to_xarray().reset_coords(drop=True))
