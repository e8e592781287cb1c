"""The moving-sprite benchmarks, on files in their true formats."""

import gzip
import io
import pickle
import shutil
import struct
import tarfile
from types import SimpleNamespace

import numpy as np
import pytest

from wast import InputError
from wast.data import load_dataset
from wast.data.sprites import bouncing_path, moving_sprites

TRAIN, TEST = "train-images-idx3-ubyte.gz", "t10k-images-idx3-ubyte.gz"


def write_idx(path, levels):
    """One flat square for each grey level, so that a clip tells which images it was made of."""
    images = np.repeat(np.array(levels, np.uint8), 28 * 28)
    path.parent.mkdir(parents=True, exist_ok=True)
    header = struct.pack(">4i", 2051, len(levels), 28, 28)
    path.write_bytes(gzip.compress(header + images.tobytes()))


def levels_in(windows):
    return {round(255 * value) for i in range(40) for value in np.unique(windows[i][0])} - {0}


@pytest.fixture
def data_root(tmp_path):
    write_idx(tmp_path / "moving_mnist" / TRAIN, range(10, 34))
    write_idx(tmp_path / "moving_mnist" / TEST, [200, 201])
    return tmp_path


def test_a_sprite_stops_at_the_wall_and_turns_back():
    rightwards = SimpleNamespace(random=lambda size: np.array([0.5, 0.85, 0.0]))
    np.testing.assert_allclose(
        bouncing_path(4, rightwards), [(0.5, 0.95), (0.5, 1), (0.5, 0.9), (0.5, 0.8)]
    )


def test_sprites_stay_whole_and_a_longer_clip_begins_with_the_shorter():
    sprite = np.arange(15, dtype=np.uint8).reshape(1, 3, 5)
    long, short = (moving_sprites(sprite, n, np.random.default_rng(1), count=1) for n in (60, 9))
    assert (long.sum((1, 2, 3)) == sprite.sum()).all()
    np.testing.assert_array_equal(long[:9], short)


def test_splits_share_no_digit_and_only_training_is_fresh(data_root):
    data = load_dataset("mmnist", root=data_root)
    assert levels_in(data.train) <= set(range(10, 32))
    assert (levels_in(data.validation), levels_in(data.test)) == ({32, 33}, {200, 201})
    assert "generated" in data.description
    np.testing.assert_array_equal(data.test[7], load_dataset("mmnist", root=data_root).test[7])
    rng = np.random.default_rng(0)
    assert not np.array_equal(data.train.draw(0, rng), data.train.draw(0, rng))


@pytest.mark.parametrize(
    ("name", "file", "colours", "dtype"),
    [
        ("mmnist", "moving_mnist/mnist_test_seq.npy", (), np.uint8),
        ("mfmnist", "moving_fmnist/fmnist_test_seq.npy", (), np.float32),
        ("mmnist_cifar", "moving_mnist/mnist_cifar_test_seq.npy", (3,), np.uint8),
    ],
)
def test_published_clips_are_time_first_and_need_no_training_data(
    tmp_path, name, file, colours, dtype
):
    clips = np.random.default_rng(0).integers(256, size=(20, 3, 64, 64, *colours)).astype(dtype)
    (tmp_path / file).parent.mkdir()
    np.save(tmp_path / file, clips)
    data = load_dataset(name, root=tmp_path)
    expected = np.moveaxis(clips[:, 2].reshape(20, 64, 64, -1), -1, 1) / 255
    assert len(data.test) == 3
    np.testing.assert_allclose(data.test[2], expected, rtol=1e-6)
    assert data.test[2].dtype == np.float32


def test_a_horizon_past_the_published_clips_generates_its_own(data_root):
    np.save(data_root / "moving_mnist/mnist_test_seq.npy", np.zeros((20, 1, 64, 64), np.uint8))
    data = load_dataset("mmnist", 10, 30, root=data_root)
    assert len(data.test[0]) == 40
    assert "has only 20 frames" in data.description


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was run",)


def assert_white_digits_on_the_background(data):
    for windows in (data.train, data.test):
        pixels = (255 * windows[0]).round().transpose(0, 2, 3, 1).reshape(-1, 3)
        assert {tuple(pixel) for pixel in pixels[::7]} == {(30, 60, 90), (255, 255, 255)}


BATCHES = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
BACKGROUND = np.repeat(np.array([30, 60, 90], np.uint8), 1024).tobytes()


def test_cifar_pickles_are_read_without_being_run(data_root):
    folder = data_root / "cifar10/cifar-10-batches-py"
    folder.mkdir(parents=True)
    # Python 2 wrote the real files, and so stored the pixels with the instruction BINSTRING.
    pixels = pickle.BINSTRING + struct.pack("<i", 2 * 3072) + 2 * BACKGROUND
    for name in BATCHES:
        (folder / name).write_bytes(pickle.dumps(Trap(), 2)[:-1] + pixels + pickle.STOP)
    assert_white_digits_on_the_background(load_dataset("mmnist_cifar", root=data_root))


def test_cifar_is_downloaded_in_its_binary_form(data_root, monkeypatch):
    with tarfile.open(data_root / "served.tar.gz", "w:gz") as archive:
        for name in BATCHES:
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{name}.bin")
            member.size = 2 * 3073
            archive.addfile(member, io.BytesIO(2 * (b"\x07" + BACKGROUND)))
    monkeypatch.setattr("pooch.retrieve", lambda *_: data_root / "served.tar.gz")
    assert_white_digits_on_the_background(load_dataset("mmnist_cifar", root=data_root))


def test_missing_digits_are_downloaded_into_the_root(tmp_path, monkeypatch):
    def serve(url, checksum, name, folder):
        write_idx(folder / name, [200])
        return folder / name

    monkeypatch.setattr("pooch.retrieve", serve)
    assert levels_in(load_dataset("mfmnist", root=tmp_path).test) == {200}
    assert (tmp_path / "moving_fmnist" / TEST).is_file()


def test_offline_and_damaged_files_are_explained(tmp_path, data_root):
    with pytest.raises(InputError, match=r"https://.*t10k.*put it in .*moving_mnist"):
        load_dataset("mmnist", root=tmp_path / "empty")
    path = data_root / "moving_mnist" / TEST
    path.write_bytes(path.read_bytes()[:20])
    with pytest.raises(InputError, match="delete it"):
        load_dataset("mmnist", root=data_root)
    np.save(data_root / "moving_mnist/mnist_test_seq.npy", np.zeros((3, 20, 64, 64), np.uint8))
    with pytest.raises(InputError, match=r"\(20, clips, 64, 64\)"):
        load_dataset("mmnist", root=data_root)


@pytest.mark.parametrize(("name", "folder"), [("mmnist", "mnist"), ("mfmnist", "fashion_mnist")])
def test_real_sprites_keep_their_ink(shared, tmp_path, name, folder):
    (tmp_path / "digits" / folder).mkdir(parents=True)
    shutil.copy(shared / "data/digits" / folder / TEST, tmp_path / "digits" / folder)
    clip = load_dataset(name, root=tmp_path).test[0]
    ink = clip.sum((1, 2, 3))
    assert clip.shape == (20, 1, 64, 64) and clip.max() > 0.9
    assert ink.min() >= ink.max() / 2  # Two sprites can at most hide one another.
