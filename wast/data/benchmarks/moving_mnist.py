"""Moving MNIST, and its variants with clothes for digits and with CIFAR-10 backgrounds."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from wast.data.benchmarks.files import check_shape, open_array
from wast.data.benchmarks.sprite_files import (
    FASHION,
    MNIST,
    SpriteSet,
    read_backgrounds,
    read_sprites,
)
from wast.data.catalogue import register_dataset
from wast.data.dataset import Dataset, Windows
from wast.data.sprites import moving_sprites

_SIZE = 64
_PUBLISHED_FRAMES = 20
_CLIPS = {"train": 10_000, "validation": 1_000, "test": 10_000}


@dataclass(frozen=True)
class Variant:
    name: str
    title: str
    sprites: SpriteSet
    test_file: str
    backgrounds: bool = False


@dataclass(frozen=True)
class GeneratedWindows(Windows):
    """Clips of two moving sprites: fixed by seeds for scoring, and fresh for training."""

    variant: Variant
    root: Path
    split: str
    in_frames: int
    out_frames: int

    def __len__(self) -> int:
        return _CLIPS[self.split]

    def __getitem__(self, index: int) -> np.ndarray:
        seed = [list(_CLIPS).index(self.split), range(len(self))[index]]
        return self.draw(index, np.random.default_rng(seed))

    def draw(self, index: int, rng: np.random.Generator) -> np.ndarray:
        test = self.split == "test"
        sprites = self._share(read_sprites(self.variant.sprites, self.root, test))
        clip = moving_sprites(sprites, self.in_frames + self.out_frames, rng, size=_SIZE)
        if self.variant.backgrounds:
            clip = _over(clip, rng.choice(self._share(read_backgrounds(self.root, test))))
        return np.divide(clip, 255, dtype=np.float32)

    def _share(self, images: np.ndarray) -> np.ndarray:
        """Validation takes the last twelfth of the training images."""
        cut = len(images) - max(1, len(images) // 12)
        return {"train": images[:cut], "validation": images[cut:], "test": images}[self.split]


def _over(clip: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Paint the sprites white on a still `[3, height, width]` background."""
    import cv2

    planes = [cv2.resize(p, (_SIZE, _SIZE), interpolation=cv2.INTER_CUBIC) for p in background]
    return np.maximum(clip | (clip > 1) * np.uint8(255), np.stack(planes))


@dataclass(frozen=True)
class PublishedWindows(Windows):
    """The clips of a published test file: `[time, clip, height, width(, colour)]` in 0..255."""

    path: Path
    length: int
    in_frames: int
    out_frames: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> np.ndarray:
        clip = open_array(self.path)[: self.in_frames + self.out_frames, index]
        clip = clip[:, None] if clip.ndim == 3 else clip.transpose(0, 3, 1, 2)
        return np.divide(np.asarray(clip), 255, dtype=np.float32, order="C")


def load(variant: Variant, root: Path, in_frames: int | None, out_frames: int | None) -> Dataset:
    frames = (in_frames or 10, out_frames or 10)
    train, validation, generated = (GeneratedWindows(variant, root, s, *frames) for s in _CLIPS)
    published = root / variant.test_file
    test: Windows
    if published.is_file() and sum(frames) <= _PUBLISHED_FRAMES:
        shape, colours = open_array(published).shape, [3] if variant.backgrounds else []
        check_shape(published, shape, _PUBLISHED_FRAMES, "clips", _SIZE, _SIZE, *colours)
        test, origin = PublishedWindows(published, shape[1], *frames), f"from {published.name}"
    else:
        generated[0]  # A missing file must stop a run before its training, not after.
        why = f"has only {_PUBLISHED_FRAMES} frames" if published.is_file() else "is absent"
        test = generated
        origin = f"generated from the test images with fixed seeds, since {published.name} {why}"
    return Dataset(
        variant.name,
        train,
        validation,
        test,
        frame_shape=(3 if variant.backgrounds else 1, _SIZE, _SIZE),
        picture=True,
        description=f"{variant.title}. The test clips are {origin}.",
    )


for _variant in (
    Variant("mmnist", "Moving MNIST", MNIST, "moving_mnist/mnist_test_seq.npy"),
    Variant("mfmnist", "Moving FashionMNIST", FASHION, "moving_fmnist/fmnist_test_seq.npy"),
    Variant(
        "mmnist_cifar", "Moving MNIST-CIFAR", MNIST, "moving_mnist/mnist_cifar_test_seq.npy", True
    ),
):
    register_dataset(_variant.name)(partial(load, _variant))
