"""KITTI with Caltech Pedestrian, and TaxiBJ, on files in their true formats."""

import io
import pickle
import struct

import h5py
import numpy as np
import pytest
from PIL import Image
from skimage.transform import resize

from wast import InputError
from wast.data import load_dataset
from wast.data.benchmarks.caltech import shrink
from wast.training.evaluation import evaluate


def numbered(count):
    """Frames whose first colour counts up, and whose last is 200."""
    frames = np.zeros((count, 128, 160, 3), np.uint8)
    frames[..., 0], frames[..., 2] = np.arange(count).reshape(-1, 1, 1), 200
    return frames


def colour(window, channel):
    return (255 * window[:, channel, 64, 80]).round().astype(int).tolist()


def write_hickles(root, split, frames, names, modern):
    folder = root / "kitti_hkl"
    folder.mkdir(exist_ok=True)
    with h5py.File(folder / f"X_{split}.hkl", "w") as file:
        file["data" if modern else "data_0"] = frames
    with h5py.File(folder / f"sources_{split}.hkl", "w") as file:
        if not modern:
            file["data_0"] = np.array(names, "S")
            return
        for index, name in enumerate(names):  # As hickle 5 does: a repeat refers to the first.
            if (first := names.index(name)) == index:
                file[f"data/data{index}"] = np.frombuffer(name.encode(), "S1")[None]
            else:
                reference = file[f"data/data{first}"].ref
                file.create_dataset(f"data/data{index}", data=reference, dtype=h5py.ref_dtype)


def write_cache(root):
    (root / "caltech").mkdir()
    np.save(root / "caltech/data_cache.npy", numbered(24))
    np.save(root / "caltech/indices_cache.npy", np.array([13, 1], np.int32))


def write_seq(path, count):
    """A Norpix sequence: a 1024-byte header, then each JPEG with its size and a time stamp."""
    header = struct.pack("<I24sii512s", 0xFEED, "Norpix seq".encode("utf-16-le"), 3, 1024, b"")
    header += struct.pack("<9Id", 640, 480, 24, 8, 640 * 480 * 3, 201, count, 0, 0, 30.0)
    path.parent.mkdir(parents=True)
    with path.open("wb") as file:
        file.write(header.ljust(1024, b"\0"))
        for number in range(1, count + 1):
            Image.new("RGB", (640, 480), (20 * number, 0, 200)).save(jpeg := io.BytesIO(), "JPEG")
            file.write(struct.pack("<I", 4 + jpeg.tell()) + jpeg.getvalue() + bytes(16))


@pytest.mark.parametrize("modern", [False, True])
def test_kitti_windows_stay_in_one_recording(tmp_path, modern):
    names = ["city-1"] * 24 + ["road-22"] * 10 + ["city-3"] * 12 + ["road-4"] * 11
    write_hickles(tmp_path, "train", numbered(57), names, modern)
    write_cache(tmp_path)
    data = load_dataset("kitticaltech", root=tmp_path)
    assert [colour(w, 0)[0] for w in pickle.loads(pickle.dumps(data.train))] == [2, 13, 35]
    assert [colour(w, 0) for w in data.validation] == [list(range(46, 57))]
    write_hickles(tmp_path, "val", numbered(12), ["city-5"] * 12, modern)
    data = load_dataset("kitticaltech", root=tmp_path)
    assert (len(data.train), colour(data.validation[0], 0)[0]) == (4, 1)


def test_caltech_is_rgb_like_kitti_unless_the_published_swap_is_asked_for(tmp_path):
    write_cache(tmp_path)
    data = load_dataset("kitticaltech", root=tmp_path)
    assert colour(data.test[1], 2) == colour(data.as_published().test[1], 0) == [*range(13, 24)]
    with pytest.raises(InputError, match=r"figshare.*kitti_hkl"):
        len(data.train)
    with pytest.raises(InputError, match="windows of 11 frames, not 12"):
        load_dataset("kitticaltech", 10, 2, root=tmp_path)


def test_caltech_videos_give_every_third_frame_and_leave_the_data_folder_alone(tmp_path):
    write_seq(tmp_path / "caltech/set06/V000.seq", 10)
    before = sorted(tmp_path.rglob("*"))
    (window,) = load_dataset("kitticaltech", 2, 1, root=tmp_path).test
    np.testing.assert_allclose(colour(window, 0), [60, 120, 180], atol=4)
    assert window.shape == (3, 3, 128, 160)
    assert sorted(tmp_path.rglob("*")) == before


def test_caltech_frames_are_shrunk_as_scikit_image_does():
    frame = np.random.default_rng(0).integers(256, size=(480, 640, 3), dtype=np.uint8)
    expected = resize(frame, (128, 171), preserve_range=True)[:, 5:165]
    np.testing.assert_allclose(shrink(frame), expected, atol=0.51)


def test_real_kitti_frames_in_the_npy_layout_keep_their_values(shared, tmp_path):
    files = sorted((shared / "data/driving/kitti/2011_09_26_drive_0005").iterdir())[:22]
    frames = np.stack([np.asarray(Image.open(file))[:, 132:292] for file in files]) / 255
    (folder := tmp_path / "kitticaltech_npy").mkdir()
    for split in ("train", "test"):
        np.save(folder / f"{split}_data.npy", frames)
        np.save(folder / f"{split}_idx.npy", [11, 0])
    data = load_dataset("kitticaltech", root=tmp_path)
    both = np.concatenate([*data.train, *data.validation])
    np.testing.assert_allclose(both, frames.transpose(0, 3, 1, 2), rtol=1e-6)


def write_taxibj(root, save=np.savez):
    """Sliding windows over 60 frames, which go from 0 to 0.59 once scaled."""
    series = np.ones((60, 2, 32, 32)) * (np.arange(60) / 50 - 1).reshape(-1, 1, 1, 1)
    cut = np.stack([series[start : start + 8] for start in range(53)])
    (root / "taxibj").mkdir(exist_ok=True)
    arrays = {"X_train": cut[:40, :4], "Y_train": cut[:40, 4:]}
    save(root / "taxibj/dataset.npz", X_test=cut[47:, :4], Y_test=cut[47:, 4:], **arrays)


def steps(window):
    return (100 * window[:, 0, 0, 0]).round().astype(int).tolist()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_taxibj_is_scaled_and_validates_on_frames_it_does_not_train_on(tmp_path, save):
    write_taxibj(tmp_path, save)
    data = load_dataset("taxibj", root=tmp_path)
    assert steps(data.test[0]) == list(range(47, 55))
    assert steps(data.train[-1])[-1] + 1 == steps(data.validation[0])[0]
    scores = evaluate(["persistence"], data, protocol="openstl").scores["persistence"]
    assert scores["mse"] == pytest.approx(2 * 32 * 32 * 7.5e-4)
    assert 0.9 < scores["ssim"] < 1


def test_taxibj_takes_other_lengths_within_its_eight_frames(tmp_path):
    write_taxibj(tmp_path)
    short = load_dataset("taxibj", 2, 1, root=tmp_path).test
    assert (steps(short[0]), steps(short.with_history(3)[0])) == ([49, 50, 51], [48, 49, 50, 51])
    assert steps(load_dataset("taxibj", 2, 6, root=tmp_path).test[0]) == list(range(47, 55))
    with pytest.raises(InputError, match="windows of 8 frames"):
        load_dataset("taxibj", 4, 5, root=tmp_path)


def test_a_replaced_archive_is_not_served_from_the_cache(tmp_path):
    write_taxibj(tmp_path)
    load_dataset("taxibj", root=tmp_path)
    np.savez(tmp_path / "taxibj/dataset.npz", other=[1])
    with pytest.raises(InputError, match="no whole array X_train"):
        load_dataset("taxibj", root=tmp_path)


@pytest.mark.parametrize(
    "name", ["kth40", "human", "kitticaltech", "taxibj", "weather_mv_4_4_s6_2_8125"]
)
def test_missing_data_says_where_to_get_it_and_where_to_put_it(tmp_path, name):
    with pytest.raises(InputError, match=r"https?://") as refusal:
        load_dataset(name, root=tmp_path)
    assert str(tmp_path) in str(refusal.value)
