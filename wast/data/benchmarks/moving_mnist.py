"""Moving MNIST and its Fashion and CIFAR variants."""

import gzip
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from wast.data.catalogue import register_dataset
from wast.data.dataset import Dataset, Windows
from wast.data.sprites import moving_sprites
from wast.errors import InputError

_SIZE = 64
_TRAIN, _TEST = "train-images-idx3-ubyte.gz", "t10k-images-idx3-ubyte.gz"


@dataclass(frozen=True)
class SpriteSet:
    """Where a set of sprites lies under the data root, and where it is published."""

    folders: tuple[str, ...]
    url: str
    md5: dict[str, str]

    def read(self, root: Path, file: str) -> np.ndarray:
        """The uint8 `[n, 28, 28]` images of one idx file, which is downloaded if need be."""
        found = [path for folder in self.folders if (path := root / folder / file).is_file()]
        path = found[0] if found else self._download(root / self.folders[0], file)
        try:
            content = gzip.decompress(path.read_bytes())
            return np.frombuffer(content, np.uint8, offset=16).reshape(-1, 28, 28)
        except (OSError, EOFError, ValueError) as error:
            raise InputError(
                f"{path} is not a gzipped idx file of 28×28 images; delete it to download it again."
            ) from error

    def _download(self, folder: Path, file: str) -> Path:
        import pooch

        try:
            return Path(pooch.retrieve(self.url + file, f"md5:{self.md5[file]}", file, folder))
        except (OSError, ValueError) as error:
            raise InputError(
                f"Could not download {self.url + file}; fetch it yourself and put it in {folder}."
            ) from error


MNIST = SpriteSet(
    ("moving_mnist", "digits/mnist"),
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    {_TRAIN: "f68b3c2dcbeaaa9fbdd348bbdeb94873", _TEST: "9fb629c4189551a2d022fa330f9573f3"},
)


@dataclass(frozen=True, eq=False)
class GeneratedWindows(Windows):
    """Clips of two moving sprites: fixed by `seed` for scoring, and fresh for training."""

    sprites: np.ndarray
    in_frames: int
    out_frames: int
    length: int
    seed: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> np.ndarray:
        return self.draw(index, np.random.default_rng([self.seed, range(self.length)[index]]))

    def draw(self, index: int, rng: np.random.Generator) -> np.ndarray:
        clip = moving_sprites(self.sprites, self.in_frames + self.out_frames, rng, size=_SIZE)
        return np.divide(clip, 255, dtype=np.float32)

    def with_history(self, frames: int) -> Windows:
        return replace(self, in_frames=frames)


@dataclass(frozen=True)
class PublishedWindows(Windows):
    """The clips of a published test file, `[time, clip, height, width]` in 0..255."""

    path: Path
    in_frames: int
    out_frames: int

    def __len__(self) -> int:
        return np.load(self.path, mmap_mode="r").shape[1]

    def __getitem__(self, index: int) -> np.ndarray:
        clip = np.load(self.path, mmap_mode="r")[: self.in_frames + self.out_frames, index]
        return np.divide(clip[:, None], 255, dtype=np.float32)


@register_dataset("mmnist")
def moving_mnist(root: Path, in_frames: int | None, out_frames: int | None) -> Dataset:
    """Two digits that bounce around a 64×64 frame."""
    frames = (in_frames or 10, out_frames or 10)
    digits = MNIST.read(root, _TRAIN)
    held_out = max(1, len(digits) // 12)
    published = root / "moving_mnist/mnist_test_seq.npy"
    test: Windows
    if published.is_file() and sum(frames) <= 20:
        test, origin = PublishedWindows(published, *frames), f"the published {published.name}"
    else:
        test = GeneratedWindows(MNIST.read(root, _TEST), *frames, length=10_000, seed=2)
        origin = f"generated from the test digits with fixed seeds, not {published.name}"
    return Dataset(
        "mmnist",
        GeneratedWindows(digits[:-held_out], *frames, length=10_000, seed=0),
        GeneratedWindows(digits[-held_out:], *frames, length=1_000, seed=1),
        test,
        frame_shape=(1, _SIZE, _SIZE),
        picture=True,
        description=f"Moving MNIST. Test clips: {origin}.",
    )
