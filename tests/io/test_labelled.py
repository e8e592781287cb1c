"""NetCDF, Zarr and GRIB against xarray, netCDF4 and ecCodes."""

import itertools

import netCDF4
import numpy as np
import pytest
import xarray as xr

from tests.io.saving import field, hours, noise, zip_folder
from wast import Clip, InputError, open_source, read_clip, write_clip
from wast.io import AmbiguousInputError

PACKED = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 250.0, "_FillValue": -32767}


def saved(data, folder, name="a.nc", **options):
    data.to_netcdf(folder / name, **options)
    return folder / name


@pytest.mark.parametrize("encoding", [PACKED, {"_FillValue": -9999.0}], ids=["packed", "filled"])
@pytest.mark.parametrize(
    "format", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA", "NETCDF4", "zarr2", "zarr3", "zipped2"]
)
def test_packing_and_fill_values_match_xarray(tmp_path, format, encoding):
    air = field()
    air[2, 1:3] = np.nan
    if format.startswith("NETCDF"):
        options = {"format": format, "engine": "netcdf4", "unlimited_dims": ["time"]}
        path = saved(air, tmp_path, encoding={"air": dict(encoding)}, **options)
        expected = xr.load_dataarray(path, engine="netcdf4")
    else:
        path = tmp_path / "a.zarr"
        options = {"zarr_format": int(format[-1]), "consolidated": False}
        air.to_dataset().to_zarr(path, encoding={"air": dict(encoding)}, **options)
        expected = xr.load_dataarray(path, engine="zarr", consolidated=False)
        path = zip_folder(path, tmp_path / "a.zip") if format == "zipped2" else path
    clip = read_clip(path)
    np.testing.assert_allclose(clip.frames[:, 0], expected, rtol=1e-6)
    np.testing.assert_array_equal(clip.times, air.time)
    np.testing.assert_array_equal(clip.y.values, air.lat)
    assert (clip.variable, clip.units, clip.missing_share()) == ("air", "K", 16 / air.size)


@pytest.mark.parametrize("format", ["NETCDF3_CLASSIC", "NETCDF4"])
@pytest.mark.parametrize(
    ("dtype", "attributes"),
    [
        ("f4", {}),
        ("i2", {}),
        ("i2", {"valid_range": np.array([10, 100], "i2"), "scale_factor": 0.5}),
        ("f4", {"missing_value": np.array([7, 9], "f4"), "valid_min": np.float32(3)}),
    ],
)
def test_missing_values_match_netcdf4(tmp_path, format, dtype, attributes):
    with netCDF4.Dataset(tmp_path / "a.nc", "w", format=format) as file:
        for name, size in (("time", 4), ("y", 6), ("x", 7)):
            file.createDimension(name, size)
        rain = file.createVariable("rain", dtype, ("time", "y", "x"))
        rain[:3] = noise(3, 6, 7)  # The last step is never written.
        rain.setncatts(attributes)
        expected = rain[:].astype("f4").filled(np.nan)
    np.testing.assert_array_equal(read_clip(tmp_path / "a.nc").frames[:, 0], expected)


def test_signed_bytes_that_stand_for_unsigned_ones(tmp_path):
    values = np.full((3, 5, 5), -56, "i1")
    values[0] = -1
    attributes = {"_Unsigned": "true", "_FillValue": np.int8(-1), "scale_factor": 0.5}
    path = saved(xr.DataArray(values, dims=("time", "y", "x"), attrs=attributes), tmp_path)
    np.testing.assert_array_equal(read_clip(path).frames[:, 0, 0, 0], [np.nan, 100, 100])


@pytest.mark.parametrize("order", list(itertools.permutations(("time", "lat", "lon"))))
def test_labels_settle_the_axes(tmp_path, order):
    clip = read_clip(saved(field().transpose(*order), tmp_path))
    np.testing.assert_array_equal(clip.frames[:, 0], field())


def test_levels_are_channels_until_there_are_many(tmp_path):
    def on_levels(count):
        levels = xr.DataArray(50 * np.arange(count), dims="level", attrs={"units": "hPa"})
        return (field() + levels).assign_coords(level=levels).rename("air")

    assert read_clip(saved(on_levels(2), tmp_path)).channels == ("0 hPa", "50 hPa")
    path = saved(on_levels(20), tmp_path, "many.nc")
    with pytest.raises(AmbiguousInputError, match="20 entries along 'level'") as caught:
        read_clip(path)
    assert caught.value.choices[17] == "air[level=850]"
    clip = read_clip(path, caught.value.choices[17])
    np.testing.assert_allclose(clip.frames[:, 0], field() + 850)
    assert clip.levels.values.tolist() == [850]


def test_members_and_forecast_runs_are_clips(tmp_path):
    members = xr.concat([field(seed=seed) for seed in range(3)], "number")
    source = open_source(saved(members, tmp_path))
    np.testing.assert_array_equal(source.read(clip=2).frames[:, 0], field(seed=2))
    runs = members.rename(time="step").rename(number="time")
    runs = runs.assign_coords(time=hours(3), step=np.arange(6) * np.timedelta64(2, "h"))
    source = open_source(saved(runs, tmp_path, "runs.nc"))
    np.testing.assert_array_equal(source.read(clip=1).times, hours(12)[1::2])


def test_a_file_that_runs_backwards_is_put_in_order(tmp_path):
    clip = read_clip(saved(field()[::-1], tmp_path), start=1)
    np.testing.assert_array_equal(clip.frames[:, 0], field()[1:])
    assert "sorted" in clip.describe()


def test_stations_are_not_a_grid(tmp_path):
    with pytest.raises(InputError, match="holds no frames"):
        read_clip(saved(xr.DataArray(noise(9, 20), dims=("time", "station")), tmp_path))


@pytest.mark.parametrize(
    ("units", "calendar", "values", "following"),
    [
        ("days since 2001-02-27", "360_day", [0, 1, 2], "2001-02-30 00:00"),
        ("days since 2000-02-26", "noleap", [0, 1, 2], "2000-03-01 00:00"),
        ("months since 1958-1-1 00:00:00", "standard", [0, 1, 2], "1958-04-01"),
        ("months since 1960-01-01", "360_day", [0.5, 1.5, 2.5], "1960-04-16 00:00"),
        ("hours since 1-1-1 00:00:0.0", "standard", [17067072, 17067078], "1948-01-01T12"),
        (
            "days since 2020-01-01",
            "standard",
            np.float32([100, 100 + 1 / 24]),
            "2020-04-10T02:00:00",
        ),
        ("seconds since 2020-01-01T00:00:00+01:00", "standard", [0, 60], "2019-12-31T23:02"),
        ("fortnights since the flood", "standard", [2, 4], "6"),
    ],
)
def test_time_goes_on_in_a_saved_forecast(tmp_path, units, calendar, values, following):
    time = ("time", values, {"units": units, "calendar": calendar})
    clip = read_clip(saved(field(len(values)).assign_coords(time=time), tmp_path))
    path = write_clip(clip.continued(clip.frames), tmp_path / "forecast.nc")
    dated = "flood" not in units
    assert str(xr.load_dataset(path, decode_times=dated).time.values[0]).startswith(following)


def test_a_forecast_keeps_coordinates_units_and_names(tmp_path):
    clip = read_clip(saved(field(), tmp_path, encoding={"air": dict(PACKED)}))
    path = write_clip(clip.continued(clip.frames + 1000), tmp_path / "forecast.nc")
    expected = (field() + 1000).assign_coords(time=hours(12)[6:])
    forecast = xr.load_dataset(path, engine="netcdf4").air
    xr.testing.assert_allclose(forecast, expected, atol=0.01)
    assert (forecast.attrs, forecast.lat.attrs) == (field().attrs, field().lat.attrs)


def test_curved_grids_projections_and_variables_survive(tmp_path):
    dimensions, latitudes = ("time", "y", "x"), noise(6, 8, dtype="f8")
    data = xr.Dataset(
        {
            "u": (dimensions, field().values, {"units": "m/s", "grid_mapping": "crs"}),
            "p": (dimensions, field(seed=1).values, {"units": "Pa"}),
            "crs": ((), 0, {"grid_mapping_name": "lambert", "standard_parallel": [30.0, 60.0]}),
        },
        {"time": hours(6), "lat": (("y", "x"), latitudes)},
    )
    path = write_clip(read_clip(saved(data, tmp_path), "u,p"), tmp_path / "copy.nc")
    copy = xr.load_dataset(path)
    assert (copy.u.units, copy.p.units, copy.u.grid_mapping) == ("m/s", "Pa", "crs")
    assert copy.crs.standard_parallel.tolist() == [30, 60]
    np.testing.assert_array_equal(copy.lat, latitudes)
    np.testing.assert_array_equal(copy.p, data.p)


def test_scaled_coordinates_are_the_centres_of_the_new_pixels(tmp_path):
    clip = read_clip(saved(field(), tmp_path), max_side=4)
    xr.testing.assert_allclose(clip.to_xarray(), field().coarsen(lat=2, lon=2).mean())


def test_xarray_goes_there_and_back():
    xr.testing.assert_identical(
        Clip.of(field().transpose("lon", "time", "lat")).to_xarray(), field()
    )
    odd = field().assign_coords(time=xr.date_range("2000-02-27", periods=6, calendar="360_day"))
    xr.testing.assert_identical(Clip.from_xarray(odd.to_dataset()).to_xarray(), odd)


def test_grib_is_sorted_by_time_and_keeps_its_mask(tmp_path):
    eccodes = pytest.importorskip("eccodes")
    handle = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
    values = noise(3, *(eccodes.codes_get(handle, key) for key in ("Nj", "Ni")), dtype="f8").round()
    values[:, 0, :3] = 9999
    with (tmp_path / "a.grib2").open("wb") as stream:
        for hour in (2, 0, 1):
            settings = {"dataDate": 20200101, "dataTime": 100 * hour, "bitmapPresent": 1}
            eccodes.codes_set_key_vals(handle, settings)
            eccodes.codes_set_values(handle, values[hour].ravel())
            eccodes.codes_write(handle, stream)
    eccodes.codes_release(handle)
    clip = read_clip(tmp_path / "a.grib2")
    np.testing.assert_allclose(clip.frames[:, 0], np.where(values == 9999, np.nan, values))
    np.testing.assert_array_equal(clip.times, hours(3))
    assert [path.name for path in tmp_path.iterdir()] == ["a.grib2"]
