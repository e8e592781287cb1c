import gzip
import hashlib
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pooch
import pytest
import requests
from PIL import Image

import wast
from app.samples import SAMPLES, downloads
from wast import analysis

BUNDLED = [key for key, sample in SAMPLES.items() if not sample.downloads]
DOWNLOADED = [key for key, sample in SAMPLES.items() if sample.downloads]


@pytest.fixture(autouse=True)
def nothing_downloaded(monkeypatch, tmp_path):
    monkeypatch.delenv("WAST_DATA", raising=False)
    monkeypatch.setattr(downloads, "cache_folder", lambda: tmp_path / "cache")


@pytest.fixture
def served(tmp_path):
    """The taxi sample with made-up counts, on a local server; and that server's file."""
    path = tmp_path / "served" / "flow.npz"
    path.parent.mkdir()
    np.savez(path, flow=np.arange(6 * 4 * 3 * 2.0).reshape(6, 4, 3, 2))
    handler = partial(SimpleHTTPRequestHandler, directory=path.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}/flow.npz"
        file = downloads.Download("a/flow.npz", url, hashlib.sha256(path.read_bytes()).hexdigest())
        yield replace(SAMPLES["taxi"], key="served", downloads=(file,)), path
        server.shutdown()


def check_start(sample):
    """The suggested window has a past for its checkpoint and its period, a truth and a picture."""
    clip = sample.open().read(0, sample.now + sample.steps)
    assert len(clip) == sample.now + sample.steps
    assert max(clip.frames.shape[2:]) <= 256
    assert sample.now >= (sample.period or 0)
    assert np.nanmax(np.abs(clip.frames[sample.now + 1] - clip.frames[sample.now - 2])) > 0.1
    best = analysis.assess(clip[: sample.now], prefer=sample.checkpoint)[0]
    assert (best.misfit, best.other_data) == (None, False)
    assert best.name == sample.checkpoint or sample.checkpoint not in wast.list_checkpoints()
    with Image.open(sample.thumbnail()) as thumbnail:
        assert np.asarray(thumbnail).std() > 5
    return clip


@pytest.mark.parametrize("key", BUNDLED)
def test_a_bundled_sample_works_offline(key):
    assert SAMPLES[key].ready()
    check_start(SAMPLES[key])


@pytest.mark.parametrize("key", DOWNLOADED)
def test_wast_data_is_searched_first(key, shared, monkeypatch):
    monkeypatch.setenv("WAST_DATA", str(shared / "data"))
    sample = SAMPLES[key]
    contents = [file.find().read_bytes() for file in sample.downloads]
    assert [hashlib.sha256(c).hexdigest() for c in contents] == [f.sha256 for f in sample.downloads]
    assert sum(map(len, contents)) / 1e6 == pytest.approx(sample.megabytes, abs=0.1)
    clip = check_start(sample)
    if key == "radar":  # Millimetres in five minutes, and not the file's code for no data.
        assert 0.1 < np.isnan(clip.frames).mean() < 0.3
        assert 0.1 < np.nanmax(clip.frames) < 10


def test_the_bundle_is_small_and_credited_and_opens_with_real_data(root):
    folder = root / "app" / "samples"
    files = list((folder / "data").iterdir())
    assert sum(file.stat().st_size for file in files) < 5e6
    assert {file.name for file in files} == {s.bundled for s in SAMPLES.values() if s.bundled}
    credits = (folder / "CREDITS.md").read_text(encoding="utf-8")
    assert all(f"`{file.name}`" in credits for file in files)
    first = next(iter(SAMPLES.values()))
    assert first.bundled and not first.make


def test_the_digits_are_from_the_test_set(root, shared):
    packed = (shared / "data/digits/mnist/t10k-images-idx3-ubyte.gz").read_bytes()
    with Image.open(root / "app/samples/data/digits.png") as strip:
        assert gzip.decompress(packed)[16:].startswith(strip.tobytes())


@pytest.mark.parametrize("start", [0, 1])
def test_each_pattern_lights_one_band(start):
    frames = SAMPLES["patterns"].open().read(start, 4).frames
    for index, band in enumerate(analysis.BANDS):
        top, left = 32 * (index // 4), 32 * (index % 4)
        tile = frames[..., top : top + 32, left : left + 32]
        assert analysis.band_energy(analysis.decompose(tile))[f"level1.{band}"] > 0.9999


def test_land_is_missing_from_the_sea():
    clip = SAMPLES["sea-temperature"].open().read()
    assert np.isnan(clip.frames[..., -1]).all()
    assert 285 < np.nanmin(clip.frames) < np.nanmax(clip.frames) < 305


def test_nothing_is_downloaded_until_asked_and_then_only_once(served):
    sample, original = served
    assert not sample.ready()
    assert sample.thumbnail() is None
    with pytest.raises(wast.InputError, match="needs a download"):
        sample.open()
    seen = []
    sample.download(lambda *counts: seen.append(counts))
    assert seen == [(1, 1)]
    original.unlink()
    sample.download()
    clip = sample.open().read()
    assert clip.channels == ("arrivals", "departures")
    assert clip.frames[0, :, 0, 1].tolist() == [2, 3]


def test_a_changed_download_is_not_kept(served):
    sample, original = served
    original.write_bytes(b"something else")
    with pytest.raises(wast.InputError, match="changed or cut short"):
        sample.download()
    assert not sample.ready()


def test_offline_a_download_says_what_to_do(served, monkeypatch):
    def offline(*_, **__):
        raise requests.ConnectionError

    monkeypatch.setattr(pooch.HTTPDownloader, "__call__", offline)
    with pytest.raises(wast.InputError, match="check the connection, or set WAST_DATA"):
        served[0].download()
