"""Read the digits, clothes and backgrounds that the moving-sprite benchmarks are made of."""

import gzip
import pickletools
import tarfile
import zlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from wast.data.benchmarks.files import download
from wast.errors import InputError

_CIFAR_URL = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"
_CIFAR_MD5 = "c32a1d4ab5d03f1284b67883e8d87530"
_CIFAR_VALUES = 3 * 32 * 32


@dataclass(frozen=True)
class SpriteSet:
    """Where the two idx files of a set lie under the data root, and where they are published."""

    folders: tuple[str, ...]
    url: str
    train_md5: str
    test_md5: str


MNIST = SpriteSet(
    ("moving_mnist", "digits/mnist"),
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "9fb629c4189551a2d022fa330f9573f3",
)
FASHION = SpriteSet(
    ("moving_fmnist", "digits/fashion_mnist"),
    "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
    "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
    "bef4ecab320f06d8554ea6380940ec79",
)


@lru_cache(maxsize=4)
def read_sprites(sprites: SpriteSet, root: Path, test: bool) -> np.ndarray:
    """The uint8 `[n, 28, 28]` training or test images, which are downloaded if need be."""
    file = f"{'t10k' if test else 'train'}-images-idx3-ubyte.gz"
    found = [path for folder in sprites.folders if (path := root / folder / file).is_file()]
    md5 = sprites.test_md5 if test else sprites.train_md5
    path = found[0] if found else download(sprites.url + file, md5, root / sprites.folders[0])
    try:
        content = gzip.decompress(path.read_bytes())
        return np.frombuffer(content, np.uint8, offset=16).reshape(-1, 28, 28)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(
            f"{path} is not a gzipped idx file of 28×28 images; delete it to download it again."
        ) from error


@lru_cache(maxsize=2)
def read_backgrounds(root: Path, test: bool) -> np.ndarray:
    """CIFAR-10's uint8 `[n, 3, 32, 32]` training or test images, downloaded if need be."""
    names = ["test_batch"] if test else [f"data_batch_{number}" for number in range(1, 6)]
    folder = root / "cifar10"
    pickled = [folder / "cifar-10-batches-py" / name for name in names]
    if all(path.is_file() for path in pickled):
        batches = [_pixels_in_pickle(path) for path in pickled]
    else:
        with tarfile.open(download(_CIFAR_URL, _CIFAR_MD5, folder)) as archive:
            members = [archive.extractfile(f"cifar-10-batches-bin/{name}.bin") for name in names]
            records = [np.frombuffer(member.read(), np.uint8) for member in members if member]
        batches = [batch.reshape(-1, 1 + _CIFAR_VALUES)[:, 1:] for batch in records]
    return np.concatenate(batches).reshape(-1, 3, 32, 32)


def _pixels_in_pickle(path: Path) -> np.ndarray:
    """Torchvision keeps CIFAR as pickles. The pixels are the longest string in one, and listing
    its instructions finds that without running any."""
    try:
        arguments = (argument for _, argument, _ in pickletools.genops(path.read_bytes()))
        pixels = max((item for item in arguments if isinstance(item, str | bytes)), key=len)
        content = pixels.encode("latin-1") if isinstance(pixels, str) else pixels
        return np.frombuffer(content, np.uint8).reshape(-1, _CIFAR_VALUES)
    except ValueError as error:
        raise InputError(
            f"{path} is not a CIFAR-10 batch; delete its folder to download the images again."
        ) from error
