"""Ways to save test sequences, each through the format's own library."""

import zipfile
from fractions import Fraction
from pathlib import Path

import av
import h5py
import numpy as np
import scipy.io
import tifffile
import xarray as xr
from PIL import Image


class Trap:
    """Makes a file if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def noise(*shape, dtype=np.uint8, seed=0):
    return np.random.default_rng(seed).uniform(0, 127, shape).astype(dtype)


def moving(frames, height=32, width=48):
    """uint8 `[time, height, width, 3]` that slides sideways, so that codecs predict motion."""
    y, x = np.mgrid[:height, : width + frames]
    scene = np.dstack([128 + 100 * np.sin(x / 5 + y / k) for k in (3, 7, 11)]).astype(np.uint8)
    return np.stack([scene[:, t : t + width] for t in range(frames)])


def as_frames(pictures):
    """What reading uint8 `[time, height, width, channel]` should give."""
    return pictures.transpose(0, 3, 1, 2).astype(np.float32) / 255


def save_video(path, pictures, codec="libx264", pixels="yuv420p", prepare=None, **options):
    with av.open(str(path), "w", options=options.pop("container", {})) as container:
        stamps = options.pop("stamps", range(len(pictures)))
        stream = container.add_stream(codec, 25, options)
        stream.cctx.height, stream.cctx.width = pictures.shape[1:3]
        stream.cctx.pix_fmt = pixels
        if prepare:
            prepare(stream)
        for stamp, picture in zip(stamps, pictures, strict=True):
            layout = "rgb24" if picture.ndim == 3 else "gray16le"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format=layout)
            frame.pts, frame.time_base = stamp, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def decoded(path):
    """Every frame that PyAV gives from start to end, skipping packets that it rejects."""
    frames = []
    with av.open(str(path)) as container:
        for packet in container.demux(video=0):
            try:
                frames += [frame.to_ndarray(format="rgb24") for frame in packet.decode()]
            except av.InvalidDataError:
                continue
    return as_frames(np.stack(frames))


def save_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file[name] = array


def save_animation(path, pictures, **options):
    first, *rest = map(Image.fromarray, pictures)
    first.save(path, save_all=True, append_images=rest, **options)


def save_folder(path, pictures, name="frame{}.png"):
    path.mkdir(parents=True)
    for number, picture in enumerate(pictures):
        Image.fromarray(picture).save(path / name.format(number))
    return path


def zip_folder(folder, path, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for file in sorted(folder.rglob("*")):
            archive.write(file, file.relative_to(folder.parent))
    return path


def hours(count, start="2020-01-01"):
    return np.datetime64(start, "s") + np.arange(count) * np.timedelta64(1, "h")


def field(frames=6, start="2020-01-01", seed=0):
    """A labelled temperature field."""
    coordinates = {
        "time": hours(frames, start),
        "lat": ("lat", np.linspace(60, 50, 6), {"units": "degrees_north"}),
        "lon": ("lon", np.arange(8.0), {"units": "degrees_east"}),
    }
    values = 200 + noise(frames, 6, 8, dtype=np.float32, seed=seed)
    attributes = {"units": "K", "long_name": "air temperature"}
    return xr.DataArray(values, coordinates, ("time", "lat", "lon"), "air", attributes)


def _labelled(pictures):
    return xr.Dataset({"frames": (("time", "y", "x", "channel"), pictures)})


# Each takes a path and uint8 [time, height, width, 3].
LOSSLESS = {
    "clip.npy": np.save,
    "clip.npz": np.savez,
    "packed.npz": np.savez_compressed,
    "clip.h5": lambda path, pictures: save_hdf5(path, video=pictures),
    "clip.mat": lambda path, pictures: scipy.io.savemat(path, {"video": pictures}),
    "packed.mat": lambda path, p: scipy.io.savemat(path, {"video": p}, do_compression=True),
    "clip.nc": lambda path, pictures: _labelled(pictures).to_netcdf(path, engine="h5netcdf"),
    "clip.zarr": lambda path, pictures: _labelled(pictures).to_zarr(path, consolidated=False),
    "clip.tif": tifffile.imwrite,
    "packed.tif": lambda path, pictures: tifffile.imwrite(path, pictures, compression="lzw"),
    "pillow.tif": save_animation,
    "clip.apng": save_animation,
    "clip.webp": lambda path, pictures: save_animation(path, pictures, lossless=True),
    "clip.mkv": lambda path, pictures: save_video(path, pictures, "ffv1", "bgr0"),
    "frames": save_folder,
    "frames.zip": lambda path, p: zip_folder(save_folder(path.with_name("unzipped"), p), path),
}
