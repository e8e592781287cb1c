"""Bad files get one sentence, and no file can make the reader run code or open another."""

import gzip
import io
import json
import pickle
import socket
import struct
import tracemalloc
import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
import zarr

from tests.io.saving import LOSSLESS, Trap, field, moving, noise, save_animation, save_video
from wast import InputError, limits, open_source, read_clip
from wast.io.files import File
from wast.io.reader import Request
from wast.io.video import open_video

SAVERS = {
    **{
        name: save
        for name, save in LOSSLESS.items()
        if name not in ("frames", "clip.zarr", "clip.mkv")
    },
    "clip.mp4": save_video,
    "clip.gif": save_animation,
    "imagej.tif": lambda path, p: tifffile.imwrite(path, p[..., 0], imagej=True),
    "classic.nc": lambda path, p: field(40).to_netcdf(path, engine="scipy"),
}


def refusal(path, **options):
    with pytest.raises(InputError) as caught:
        read_clip(path, **options)
    message = str(caught.value)
    assert "\n" not in message and ". " not in message and message.endswith(".")
    assert str(Path(path).parent) not in message
    return message


@pytest.mark.parametrize("name", SAVERS)
def test_empty_cut_off_and_misnamed_files(tmp_path, name):
    path = tmp_path / name
    SAVERS[name](path, noise(8, 16, 24, 3))
    whole = path.read_bytes()
    for share in (0.02, 0.3, 0.6, 0.9):
        path.write_bytes(whole[: int(share * len(whole))])
        assert "cut off" in refusal(path), share
    path.write_bytes(b"")
    assert "empty" in refusal(path)
    path.write_text("time,rain\n1,2\n3,4\n")
    assert "text" in refusal(path)
    path.write_bytes(noise(500).tobytes())
    assert "misnamed" in refusal(path)


def test_nothing_to_read(tmp_path):
    assert "no frames" in refusal(tmp_path)
    for array, cause in [
        (np.zeros((0, 5, 5)), "no frames"),
        (np.ones((5, 5, 5), complex), "complex"),
        (np.full((5, 5, 5), "a"), "no frames"),
        (np.float32(1), "no frames"),
    ]:
        np.save(tmp_path / "a.npy", array)
        assert cause in refusal(tmp_path / "a.npy")
    with pytest.raises(InputError, match="no file or folder"):
        read_clip(tmp_path / "absent.mp4")


def _hollow_hdf5(path, shape, chunks=(1, 100, 100)):
    with h5py.File(path, "w") as file:
        file.create_dataset("a", shape, "f4", chunks=chunks)


def _huge_png(path):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"\0" * 99)))


def _huge_gzipped_array(path):
    with gzip.open(path, "wb") as stream:
        header = {"descr": "<f4", "fortran_order": False, "shape": (10**6, 1000, 1000)}
        np.lib.format.write_array_header_1_0(stream, header)


HUGE = {
    "long.h5": lambda path: _hollow_hdf5(path, (10**5, 1000, 1000)),
    "wide.h5": lambda path: _hollow_hdf5(path, (2, 10**5, 10**5)),
    "endless.h5": lambda path: _hollow_hdf5(path, (10**12, 100, 100)),
    "long.zarr": lambda path: zarr.create_array(path, shape=(10**5, 999, 999), dtype="f4"),
    "wide.png": _huge_png,
    "long.npy.gz": _huge_gzipped_array,
}


@pytest.mark.parametrize("name", HUGE)
def test_what_would_expand_past_a_limit_is_refused_before_it_does(tmp_path, name):
    HUGE[name](tmp_path / name)
    tracemalloc.start()
    try:
        assert "limit" in refusal(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_limits_apply_to_what_is_asked_for(tmp_path, monkeypatch):
    monkeypatch.setenv("WAST_LIMIT_DECODED_BYTES", "50000")
    values = np.zeros((100, 32, 32), "f4")
    np.save(tmp_path / "a.npy", values)
    assert "count" in refusal(tmp_path / "a.npy")
    assert len(read_clip(tmp_path / "a.npy", count=10)) == 10
    assert len(read_clip(tmp_path / "a.npy", max_side=8)) == 100
    scipy.io.savemat(tmp_path / "a.mat", {"s": {"inner": values}}, do_compression=True)
    assert "limit" in refusal(tmp_path / "a.mat", count=1)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", data=values, chunks=values.shape, compression="gzip")
    assert "chunk" in refusal(tmp_path / "a.h5", count=1)
    monkeypatch.setenv("WAST_LIMIT_FRAME_PIXELS", "1000")
    assert "limit" in refusal(save_video(tmp_path / "a.mp4", moving(3)))
    assert "limit" in refusal(save_video(tmp_path / "a.ts", moving(30)))


def test_a_space_is_tighter_yet_takes_what_people_bring(monkeypatch):
    own = limits.current()
    monkeypatch.setenv("SPACE_ID", "someone/wast")
    space = limits.current()
    assert 1e9 < space.upload_bytes < own.upload_bytes and space.frame_pixels > 3840 * 2160
    for steps in (0, 101):
        with pytest.raises(InputError, match="from 1 to 100 steps"):
            limits.check_horizon(steps)


def test_nothing_is_unpickled(tmp_path):
    trap = Trap(tmp_path / "sprung")
    objects = np.array([trap], object)
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", frames=objects)
    (tmp_path / "b.npy").write_bytes(pickle.dumps(trap))
    with zipfile.ZipFile(tmp_path / "a.pt", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps(trap))
    for name in ("a.npy", "a.npz", "b.npy", "a.pt"):
        assert "pickle" in refusal(tmp_path / name)
    assert "pickle" in refusal(tmp_path / "a.npz", variable="frames")
    assert not trap.path.exists()


@pytest.mark.parametrize("place", ["compressor", "filters", "codecs"])
def test_zarr_runs_no_pickle_codec(tmp_path, place):
    trap, store = Trap(tmp_path / "sprung"), tmp_path / "a.zarr"
    version, marker = (3, "zarr.json") if place == "codecs" else (2, ".zarray")
    zarr.save_array(store, noise(5, 5, 5), zarr_format=version)
    metadata = json.loads((store / marker).read_text())
    codec = {"id": "pickle"}
    sharded = [{"name": "sharding_indexed", "configuration": {"codecs": ["numcodecs.pickle"]}}]
    metadata[place] = {"compressor": codec, "filters": [codec], "codecs": sharded}[place]
    (store / marker).write_text(json.dumps(metadata))
    (store / "0.0.0").write_bytes(pickle.dumps(trap))
    assert "'pickle'" in refusal(store)
    assert not trap.path.exists()


@pytest.mark.parametrize("member", ["../out.npy", "a/../../out.npy", "..\\out.npy", "{}/out.npy"])
def test_zip_paths_lead_nowhere(tmp_path, member):
    (tmp_path / "inner").mkdir()
    np.save(array := io.BytesIO(), noise(5, 5, 5))
    with zipfile.ZipFile(tmp_path / "inner" / "a.zip", "w") as archive:
        archive.writestr(member.format(tmp_path.as_posix()), array.getvalue())
    assert "lead out of the archive" in refusal(tmp_path / "inner" / "a.zip")
    assert [path.name for path in tmp_path.rglob("*")] == ["inner", "a.zip"]


def test_playlists_and_addresses_open_nothing(tmp_path):
    save_video(tmp_path / "private.ts", moving(5))
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        for target in ("private.ts", address):
            for text in (
                f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n",
                f"ffconcat version 1.0\nfile {target}\n",
            ):
                (tmp_path / "a.mp4").write_text(text)
                assert "playlist" in refusal(tmp_path / "a.mp4")
                # FFmpeg itself is held back too, should a playlist ever be taken for a video.
                with pytest.raises(Exception, match="Invalid"):
                    open_video(File(tmp_path / "a.mp4"), Request())
        with pytest.raises(InputError, match="Addresses"):
            open_source(address)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("way", ["link", "soft link", "storage", "virtual"])
def test_hdf5_reads_no_other_file(tmp_path, way):
    values, private = noise(5, 6, 7), str(tmp_path / "private.h5")
    with h5py.File(private, "w") as file:
        file["a"] = values
    with h5py.File(tmp_path / "a.h5", "w") as file:
        if way == "link":
            file["a"] = h5py.ExternalLink(private, "/a")
        elif way == "soft link":
            file["door"], file["a"] = h5py.ExternalLink(private, "/"), h5py.SoftLink("/door/a")
        elif way == "storage":
            file.create_dataset("a", values.shape, "u1", external=[(private, 0, values.size)])
        else:
            layout = h5py.VirtualLayout(values.shape, "u1")
            layout[:] = h5py.VirtualSource(private, "a", values.shape)
            file.create_virtual_dataset("a", layout)
    assert "other files" in refusal(tmp_path / "a.h5")
    assert "other files" in refusal(tmp_path / "a.h5", variable="a")


def test_ome_tiff_reads_no_other_file(tmp_path):
    tifffile.imwrite(tmp_path / "private.tif", np.full((2, 6, 7), 200, "u1"))
    planes = "".join(
        f'<TiffData FirstT="{t}" IFD="0" PlaneCount="1"><UUID FileName="{name}">urn:uuid:{t}</UUID>'
        "</TiffData>"
        for t, name in enumerate(["a.ome.tif", "private.tif"])
    )
    description = (
        '<?xml version="1.0"?><OME UUID="urn:uuid:0"><Image><Pixels DimensionOrder="XYCZT" '
        f'Type="uint8" SizeX="7" SizeY="6" SizeC="1" SizeZ="1" SizeT="2">{planes}'
        "</Pixels></Image></OME>"
    )
    tifffile.imwrite(tmp_path / "a.ome.tif", noise(6, 7), description=description, metadata=None)
    assert tifffile.imread(tmp_path / "a.ome.tif").max() == 200
    refusal(tmp_path / "a.ome.tif")


def test_names_stay_text(tmp_path):
    name = "<img src=x onerror=alert(1)>\n=1+1"
    np.savez(tmp_path / "a.npz", **{name: noise(5, 6, 7), "b": noise(5, 6, 7)})
    refusal(tmp_path / "a.npz")
    page = read_clip(tmp_path / "a.npz", name)._repr_html_()
    assert "&lt;img src=x" in page and page.count("<img") == 1
