"""Unlabelled arrays: axes, types, variables and windows."""

import pickle

import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.io.saving import LOSSLESS, as_frames, moving, noise, save_hdf5
from wast import InputError, open_source, read_clip
from wast.io import AmbiguousInputError, stored

SAVERS = {
    "c.npy": np.save,
    "fortran.npy": lambda path, array: np.save(path, np.asfortranarray(array)),
    "a.npz": np.savez,
    "packed.npz": np.savez_compressed,
    "a.h5": lambda path, array: save_hdf5(path, data=array),
    "a.mat": lambda path, array: scipy.io.savemat(path, {"data": array}),
}
TYPES = ["u1", "i1", "<u2", ">i2", "i4", "u8", "f2", ">f4", "f8", "bool"]


@settings(max_examples=80)
@given(
    name=st.sampled_from(sorted(SAVERS)),
    dtype=st.sampled_from(TYPES),
    axes=st.sampled_from(["tyx", "tcyx", "ntyx", "ntcyx"]).flatmap(st.permutations).map("".join),
    sizes=st.tuples(*[st.integers(2, 7)] * 5),
    start=st.integers(0, 1),
    count=st.integers(1, 8),
    seek=st.booleans(),
)
def test_any_order_type_and_size_reads_back(
    tmp_path_factory, name, dtype, axes, sizes, start, count, seek
):
    shape = [size if role in axes else 1 for role, size in zip("ntcyx", sizes, strict=True)]
    truth = (noise(*shape) % 2 if dtype == "bool" else noise(*shape)).astype(dtype)
    path = tmp_path_factory.mktemp("array") / name
    SAVERS[name](path, np.einsum(f"ntcyx->{axes}", truth).astype(dtype))
    with pytest.MonkeyPatch.context() as patch:
        if seek:  # Take the paths that large files take.
            patch.setattr(stored, "_WORTH_A_SEEK", 0)
            patch.setattr(stored, "KEPT_BYTES", 0)
        source = pickle.loads(pickle.dumps(open_source(path, axes=axes)))
        clip = source.read(start, count, clip=-1)
    assert source.lengths == (shape[1],) * shape[0]
    expected = truth[-1, start : start + count].astype(np.float32) / (255 if dtype == "u1" else 1)
    np.testing.assert_array_equal(clip.frames, expected)
    assert clip.picture == (dtype == "u1")


@pytest.mark.parametrize("name", LOSSLESS)
def test_every_lossless_format_gives_the_same_frames(tmp_path, name):
    pictures = moving(12, 11, 13)
    LOSSLESS[name](tmp_path / name, pictures)
    path = (tmp_path / name).rename(tmp_path / f"Мой ролик 雨 {name.upper()}")
    source = pickle.loads(pickle.dumps(open_source(path)))
    np.testing.assert_array_equal(source.read().frames, as_frames(pictures))
    np.testing.assert_array_equal(source.read(7, 3).frames, as_frames(pictures)[7:10])
    np.testing.assert_array_equal(
        np.concatenate([*source.blocks(9)]), pictures[9:].transpose(0, 3, 1, 2)
    )
    assert source.picture


@pytest.mark.parametrize(
    ("shape", "axes", "lengths", "frame_shape"),
    [
        ((9, 6, 7), "tyx", (9,), (1, 6, 7)),
        ((3, 6, 7), "tyx", (3,), (1, 6, 7)),
        ((9, 16, 6, 7), "tcyx", (9,), (16, 6, 7)),
        ((9, 6, 7, 4), "tyxc", (9,), (4, 6, 7)),
        ((2, 9, 3, 6, 7), "ntcyx", (9, 9), (3, 6, 7)),
        ((2, 9, 6, 7, 1), "ntyxc", (9, 9), (1, 6, 7)),
    ],
)
def test_axes_follow_from_the_shape(tmp_path, shape, axes, lengths, frame_shape):
    np.save(tmp_path / "a.npy", noise(*shape))
    source = open_source(tmp_path / "a.npy")
    assert (source.meaning.axes, source.lengths, source.frame_shape) == (axes, lengths, frame_shape)


@pytest.mark.parametrize("shape", [(8, 9), (8, 9, 3), (8, 9, 4)])
def test_a_still_picture_is_refused(tmp_path, shape):
    np.save(tmp_path / "a.npy", noise(*shape))
    with pytest.raises(InputError, match="one still picture"):
        read_clip(tmp_path / "a.npy")


def test_many_channels_may_be_clips_and_every_choice_works(tmp_path):
    np.save(tmp_path / "a.npy", noise(20, 17, 8, 8))
    with pytest.raises(AmbiguousInputError, match="tnyx") as caught:
        open_source(tmp_path / "a.npy")
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.option == "axes"
    lengths = {axes: open_source(tmp_path / "a.npy", axes=axes).lengths for axes in error.choices}
    assert lengths["tnyx"] == (20,) * 17


@pytest.mark.parametrize("axes", ["tyxc", "ttx", "thw"])
def test_wrong_axes_are_explained(tmp_path, axes):
    np.save(tmp_path / "a.npy", noise(5, 6, 7))
    with pytest.raises(InputError, match=f"Axes '{axes}'"):
        read_clip(tmp_path / "a.npy", axes=axes)


def test_several_variables_are_offered_and_companions_are_not(tmp_path):
    u, v = noise(2, 5, 6, 7, dtype="f4")
    np.savez(tmp_path / "a.npz", u=u, v=v, mask=u[0], seconds=np.arange(5), meta={"by": "me"})
    for variable in (None, "w"):
        with pytest.raises(AmbiguousInputError) as caught:
            read_clip(tmp_path / "a.npz", variable)
        assert (caught.value.option, caught.value.choices) == ("variable", ("u", "v"))
    both = read_clip(tmp_path / "a.npz", "v, u")
    np.testing.assert_array_equal(both.frames, np.stack([v, u], 1))
    assert both.channels == ("v", "u")


def test_an_array_for_each_frame_is_one_sequence(tmp_path):
    frames = noise(12, 6, 7, dtype="f4")
    np.savez(tmp_path / "a.npz", *frames)
    save_hdf5(tmp_path / "a.h5", **{f"step_{t}/density": one for t, one in enumerate(frames)})
    cells = np.empty(12, object)
    cells[:] = list(frames)
    scipy.io.savemat(tmp_path / "cells.mat", {"movie": cells})
    scipy.io.savemat(
        tmp_path / "struct.mat",
        {"F": np.array([(f, 0) for f in frames], [("cdata", "O"), ("colormap", "O")])},
    )
    for name in ("a.npz", "a.h5", "cells.mat", "struct.mat"):
        np.testing.assert_array_equal(read_clip(tmp_path / name).frames[:, 0], frames)


def test_hdf5_labels_come_first(tmp_path):
    values = noise(6, 7, 9, dtype="f4")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["group/scan"] = values
        for axis, label in zip(file["group/scan"].dims, "yxt", strict=True):
            axis.label = label
        file.flush()
        clip = read_clip(tmp_path / "a.h5", "scan")  # While a notebook still has it open.
    np.testing.assert_array_equal(clip.frames[:, 0], values.transpose(2, 0, 1))


def test_matlab_7_3_has_the_axes_that_matlab_shows(tmp_path):
    movie = noise(6, 7, 9, dtype="f8")
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["movie"] = movie.T
        frames = [file.create_dataset(f"#refs#/{t}", data=movie[..., t].T) for t in range(9)]
        file["cells"] = np.array([[frame.ref] for frame in frames], h5py.ref_dtype)
    with (tmp_path / "a.mat").open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file")
    for options in ({"variable": "movie", "axes": "yxt"}, {"variable": "cells"}):
        clip = read_clip(tmp_path / "a.mat", **options)
        np.testing.assert_allclose(clip.frames[:, 0], movie.transpose(2, 0, 1), rtol=1e-6)


@pytest.mark.parametrize("version", [2, 3])
def test_zeros_of_a_plain_zarr_array_are_values(tmp_path, version):
    values = noise(5, 6, 7, dtype="i2") % 3
    zarr.save_array(tmp_path / "a.zarr", values, zarr_format=version)
    np.testing.assert_array_equal(read_clip(tmp_path / "a.zarr").frames[:, 0], values)


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"axes": "TCYX"}},
        {"ome": True, "metadata": {"axes": "TCYX"}, "compression": "zlib", "byteorder": ">"},
        {"bigtiff": True, "photometric": "minisblack", "tile": (16, 16)},
    ],
)
def test_tiff_hyperstacks_keep_their_depth(tmp_path, options):
    values = noise(5, 2, 18, 21, dtype="u2") * 500
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    np.testing.assert_array_equal(read_clip(tmp_path / "a.tif", start=2).frames, values[2:])


def test_tiff_stacks_as_people_write_them(tmp_path):
    values = noise(6, 8, 9, dtype="u2")
    for frame in values:
        tifffile.imwrite(tmp_path / "appended.tif", frame, append=True)
    tifffile.imwrite(tmp_path / "as channels.tif", values, imagej=True)
    tifffile.imwrite(tmp_path / "as slices.tif", values, imagej=True, metadata={"axes": "ZYX"})
    tifffile.imwrite(tmp_path / "one header.tif", values, imagej=True, truncate=True)
    bands = {"metadata": None, "photometric": "minisblack", "planarconfig": "contig"}
    tifffile.imwrite(tmp_path / "bands.tif", values.transpose(1, 2, 0), **bands)
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read_clip(path).frames[:, 0], values, err_msg=path.name)


def test_scaling_averages_what_is_present(tmp_path):
    values = np.full((2, 6, 6), 4.0)
    values[:, :2, :2] = [[1, 2], [3, np.inf]]
    values[:, 4:, 4:] = [[np.nan, np.nan], [np.nan, 9]]
    np.save(tmp_path / "a.npy", values)
    frame = read_clip(tmp_path / "a.npy", max_side=3).frames[0, 0]
    np.testing.assert_allclose(frame, [[2, 4, 4], [4, 4, 4], [4, 4, np.nan]])


def test_windows_count_from_either_end_and_stop_at_the_last_frame(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(10.0)[:, None, None] * np.ones((5, 5)))
    source = open_source(tmp_path / "a.npy")
    assert source.read(-3).frames[:, 0, 0, 0].tolist() == [7, 8, 9]
    assert source.read(8, 5).frames[:, 0, 0, 0].tolist() == [8, 9]
    for window in ({"start": 10}, {"count": 0}, {"clip": 1}):
        with pytest.raises(InputError):
            source.read(**window)
