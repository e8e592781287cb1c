"""The explorer without a browser: what visitors can name, and what the server keeps for them."""

import gc
import pickle
import secrets
import shutil
import weakref
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wast
from app import fitting, hosting, visits
from app.entries import Entry
from app.explorer import Explorer
from app.shelf import Shelf
from app.viewer.form import Form
from app.viewer.packing import Packer
from app.viewer.scales import PICTURE
from app.viewer.scene import Panel
from app.views import VIEWS, View, forecast
from wast.forecasters import Card, Pipeline, save_checkpoint

QUICK = {"model": "tiny", "compare": "", "steps": "2"}


@pytest.fixture
def explorer(runs, tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "incoming"))
    monkeypatch.setenv("WAST_DATA", "")
    monkeypatch.setattr("app.samples.downloads.cache_folder", lambda: tmp_path / "cache")
    explorer = Explorer(tmp_path, Shelf([runs], "cpu"))
    explorer.entries = {key: explorer.entries[key] for key in ("patterns", "radar")}
    return explorer


@pytest.fixture
def upload(explorer, tmp_path):
    """Leave a file where Gradio would, and hand it to a visit."""

    def upload(visit, path):
        folder = tmp_path / "incoming" / secrets.token_hex(4)
        folder.mkdir(parents=True)
        arrived = shutil.copyfile(path, folder / f"{secrets.token_hex(16)}_{path.name}")
        return explorer.receive(visit, {"paths": [str(arrived)]})

    return upload


def files(folder, pattern="*"):
    return [path for path in folder.rglob(pattern) if path.is_file()]


def test_a_hundred_uploads_leave_one_and_leaving_leaves_none(
    explorer, upload, tmp_path, monkeypatch
):
    np.save(path := tmp_path / "clip.data.npy", np.random.default_rng(0).random((6, 8, 8)))
    visit, entries = explorer.visits.of("one"), []
    for _ in range(100):
        settings = upload(visit, path) | QUICK | {"model": "persistence", "tab": "fit"}
        assert "scene" in explorer.show(visit, settings)
        entries.append(weakref.ref(visit.uploads[settings["sample"]]))
    gc.collect()
    assert sum(entry() is not None for entry in entries) == 1
    assert (len(files(tmp_path / "visits")), len(files(tmp_path / "served", "*.bin"))) == (1, 4)
    assert list((tmp_path / "incoming").iterdir()) == []

    monkeypatch.setattr(visits, "_GRACE_SECONDS", 0)
    explorer.visits.leave("one")
    gc.collect()
    assert entries[-1]() is None
    assert files(tmp_path / "visits") == files(tmp_path / "served", "*.bin") == []


@pytest.mark.parametrize("bound", ["visits", "stored_bytes"])
def test_the_stalest_uploads_make_room(explorer, upload, field_file, monkeypatch, bound):
    room = 3 if bound == "visits" else 3 * field_file.stat().st_size
    monkeypatch.setattr(visits, "LIMITS", replace(hosting.LIMITS, **{bound: room}))
    opened = []
    for session in "abcde":
        opened.append(explorer.visits.of(session))
        upload(opened[-1], field_file)
    for session in "vwxyz":  # Onlookers push nobody's upload out.
        explorer.visits.of(session)
    explorer.visits.sweep()
    assert [len(visit.uploads) for visit in opened] == [0, 0, 1, 1, 1]


def test_an_upload_is_unknown_to_other_visitors(explorer, upload, field_file):
    mine, theirs = explorer.visits.of("mine"), explorer.visits.of("theirs")
    settings = upload(mine, field_file) | QUICK
    assert explorer.show(mine, settings)["title"] == "field.nc"
    assert "no longer on the server" in explorer.show(theirs, settings)["error"]
    with pytest.raises(wast.InputError, match="no longer"):
        explorer.export(theirs, {"what": "forecast", "suffix": ".npy", "settings": settings})


def test_a_visitor_cannot_name_a_server_path(explorer, runs, field_file, tmp_path):
    visit, prefixed = explorer.visits.of("one"), f"{'0' * 32}_field.nc"
    (tmp_path / "incoming").mkdir()
    outside = shutil.copyfile(field_file, tmp_path / prefixed)
    unprefixed = shutil.copyfile(field_file, tmp_path / "incoming" / "field.nc")
    for path in (outside, tmp_path / "incoming" / ".." / prefixed, unprefixed):
        with pytest.raises(wast.InputError, match="did not arrive"):
            explorer.receive(visit, {"paths": [str(path)]})
    assert outside.exists()
    assert "no such sample" in explorer.show(visit, {"sample": str(field_file)})["error"]
    elsewhere = shutil.copyfile(runs / "tiny" / "model.safetensors", tmp_path / "x.safetensors")
    named = {"model": str(elsewhere), "compare": str(elsewhere), "side": "64", "tab": "fit"}
    controls = {c["name"]: c["value"] for c in explorer.show(visit, named)["controls"]}
    assert controls["model"] in explorer.shelf.names()
    assert controls["compare"] == []
    with pytest.raises(wast.InputError, match="no such export"):
        explorer.export(visit, {"what": "numbers", "suffix": "/../x.npz"})


def test_a_sample_that_is_not_here_asks_before_downloading(explorer):
    reply = explorer.show(explorer.visits.of("one"), {"sample": "radar"})
    assert "needs a download" in reply["error"]
    assert explorer.entries["radar"].tile(explorer.served)["badge"] == "↓ 2.2 MB"


AWKWARD = {
    "constant": np.zeros((9, 1, 6, 6)),
    "faint and odd": np.arange(9 * 5 * 3 * 7.0).reshape(9, 5, 3, 7) * 1e-9,
    "two-channel picture, one row": np.arange(5 * 2 * 9, dtype=np.uint8).reshape(5, 2, 1, 9),
    "last past frame lost": np.ones((8, 1, 6, 6))
    * np.reshape([1, 2, 3, np.nan, 5, 6, 7, 8], (8, 1, 1, 1)),
}


@pytest.mark.filterwarnings("ignore:All-NaN slice")
@pytest.mark.parametrize("frames", AWKWARD.values(), ids=AWKWARD)
@pytest.mark.parametrize("model", ["tiny", "persistence"])
def test_every_view_and_its_numbers_take_awkward_clips(explorer, upload, tmp_path, frames, model):
    np.save(tmp_path / "awkward.npy", frames)
    visit = explorer.visits.of("one")
    settings = upload(visit, tmp_path / "awkward.npy") | {"axes": "tcyx", "model": model}
    for tab in VIEWS:
        assert explorer.show(visit, settings | {"tab": tab})["scene"]["sections"]
    request = {"what": "numbers", "suffix": ".nc", "settings": settings | {"tab": "subbands"}}
    assert explorer.export(visit, request)["name"] == "wast-subbands.nc"


@pytest.mark.parametrize(
    ("model", "past", "options", "first_section"),
    [
        ("wast-released", 4, {"width": 2, "blocks": 1}, "The network"),
        ("wast", 3, {"width": 2, "blocks": 1, "levels": 2, "first_level": 0}, "The network"),
        ("convlstm", 1, {"width": 4, "layers": 1, "kernel": 3, "patch": 2}, "No attention"),
    ],
)
def test_every_view_takes_other_networks(explorer, tmp_path, model, past, options, first_section):
    path = tmp_path / "other.safetensors"
    save_checkpoint(path, Pipeline(Card(model, options, (past, 1, 32, 64), past)))
    explorer.sidebar.shelf = Shelf([path], "cpu")
    visit, settings = explorer.visits.of("one"), QUICK | {"model": "other", "side": "64"}
    settings |= {"of": "features", "feature": "1", "rank": "other 12 2"}
    scenes = {tab: explorer.show(visit, settings | {"tab": tab})["scene"] for tab in VIEWS}
    titles = [section["title"] for section in scenes["attention"]["sections"]]
    assert (titles[0], titles[-1]) == (first_section, "What a pixel depends on")


def test_the_manuals_example_is_a_working_view(explorer, root, monkeypatch):
    manual = (root / "docs" / "explorer.md").read_text(encoding="utf-8")
    namespace = dict(vars(forecast))
    exec(manual.partition("```python no-run")[2].partition("```")[0], namespace)
    monkeypatch.setitem(VIEWS, "change", View("Change", namespace["scene"]))
    reply = explorer.show(explorer.visits.of("one"), QUICK | {"side": "64", "tab": "change"})
    assert reply["scene"]["sections"][0]["items"][0]["frames"]["shape"] == [1, 1, 32, 64]


def test_opens_on_the_file_that_was_named(runs, field_file, tmp_path):
    explorer = Explorer(tmp_path, Shelf([runs], "cpu"), Entry("file", "field.nc", [field_file]))
    explorer.entries = {"file": explorer.entries["file"]}
    assert "24 frames of 12 × 20" in explorer.opening()["reply"]["facts"]


def test_own_runs_appear_without_a_restart_and_a_broken_one_says_why(explorer, runs, tmp_path):
    own = shutil.copytree(runs, tmp_path / "own")
    explorer.sidebar.shelf = Shelf([own], "cpu")
    shutil.copytree(own / "tiny", own / "persistence")
    (own / "tiny" / "state.safetensors").touch()
    (own / "broken.safetensors").write_bytes(b"not a checkpoint")
    reply = explorer.show(explorer.visits.of("one"), QUICK | {"side": "64", "tab": "fit"})
    rivals = next(control for control in reply["controls"] if control["name"] == "compare")
    options = {option["value"]: option for option in rivals["options"]}
    assert "persistence (own)" in options and "state" not in options
    assert options["broken"]["disabled"] and "broken.safetensors" in options["broken"]["help"]
    with pytest.raises(wast.InputError, match="holds no"):
        Shelf([tmp_path / "served"])


def test_a_fit_can_cross_to_another_process_as_zerogpu_needs(runs, field, tmp_path):
    paths = runs / "tiny" / "model.safetensors", tmp_path / "out.safetensors", tmp_path / "permit"
    arguments = pickle.loads(pickle.dumps((field, *paths, "cpu")))
    # Without its permit the fit stops after its first steps.
    updates = pickle.loads(pickle.dumps(list(fitting._fine_tune(*arguments, seconds=3600))))
    assert updates[-1].done
    assert wast.load(paths[1]).in_frames == 4


def test_a_fit_that_cannot_start_says_why_and_costs_no_earlier_one(
    explorer, upload, field, tmp_path
):
    visit = explorer.visits.of("one")
    for name, frames in {"long.nc": 24, "short.nc": 6}.items():
        settings = upload(visit, wast.write_clip(field[:frames], tmp_path / name)) | QUICK
        explorer.prepare_fit(visit, settings)
        visit.fit.seconds = 0.01
        visit.fit.run(explorer.shelf)
    assert "needs 10 frames" in visit.fit.error
    assert wast.load(visit.fitted()["tiny-fitted"].path).card.trained_on["name"] == "long.nc"


def test_a_space_has_tighter_limits(monkeypatch):
    monkeypatch.setenv("SPACE_ID", "someone/wast")
    monkeypatch.setattr(hosting, "ON_A_SPACE", True)
    on_a_space = hosting._limits()
    monkeypatch.setattr(hosting, "ZERO_GPU", True)
    assert (on_a_space.fit_seconds, hosting._limits().fit_seconds) == (120, 60)
    assert (on_a_space.side, on_a_space.fits) == (512, 1)


@given(st.one_of(st.text(), st.floats().map(str), st.none(), st.lists(st.integers())))
def test_any_setting_gives_a_value_that_the_control_offers(value):
    form = Form({"x": value})
    assert 1 <= form.integer("x", "X", (1, 5), 3) <= 5
    assert form.menu("x", "X", ["a", "b"]) in ("a", "b")


@given(st.integers(-12, 12), st.sampled_from([0, 1, 300]))
def test_packed_frames_are_within_a_step_and_keep_gaps(exponent, offset):
    frames = (
        10.0**exponent * (offset + np.random.default_rng(0).normal(size=(2, 1, 3, 5)))
    ).astype("f4")
    frames[0, 0, 0, 0] = np.nan
    packer = Packer()
    packed = packer.plain(Panel("", frames, PICTURE, before=frames))["frames"]
    codes = np.frombuffer(packer.buffer, "<u2").reshape(frames.shape)
    values = np.where(codes == 65535, np.nan, packed["low"] + packed["step"] * codes)
    np.testing.assert_allclose(values, frames, rtol=0, atol=np.ptp(frames.flat[1:]) / 60_000)
