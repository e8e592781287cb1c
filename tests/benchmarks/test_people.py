"""KTH and Human3.6M, on files in their true formats."""

import pickle

import cv2
import numpy as np
import pytest
from PIL import Image

from wast import InputError
from wast.data import load_dataset
from wast.training.evaluation import evaluate


def numbers(window):
    """The fixtures' frames are flat, with a red level that tells which frame each is."""
    return (255 * window[:, 0, 0, 0]).round().astype(int).tolist()


def write_kth(root, person, action, frames):
    folder = root / "kth" / action / f"person{person:02}_{action}_d1_uncomp"
    folder.mkdir(parents=True)
    (folder / "Thumbs.db").touch()
    for number in frames:
        Image.new("RGB", (160, 120), (number,) * 3).save(folder / f"image_{number:04}.jpg")


def test_kth_cuts_unbroken_runs_from_their_end_and_splits_by_person(tmp_path):
    write_kth(tmp_path, 1, "walking", range(100, 104))
    write_kth(tmp_path, 16, "walking", range(110, 114))
    write_kth(tmp_path, 17, "boxing", [*range(1, 11), *range(20, 23), *range(30, 34)])
    write_kth(tmp_path, 25, "running", range(50, 58))
    data = load_dataset("kth", 2, 2, root=tmp_path)
    assert [numbers(w) for w in data.train] == [[100, 101, 102, 103]]
    assert [numbers(w)[0] for w in data.validation] == [110]
    assert [numbers(w)[0] for w in pickle.loads(pickle.dumps(data.test))] == [3, 7, 30, 51, 54]
    assert data.test[0].shape == (4, 1, 128, 128)
    assert [load_dataset(n, root=tmp_path).test.out_frames for n in ("kth20", "kth40")] == [20, 40]


def test_kth_tests_without_its_training_people(tmp_path):
    write_kth(tmp_path, 17, "boxing", range(1, 5))
    data = load_dataset("kth", 2, 2, root=tmp_path)
    assert evaluate(["persistence"], data).scores["persistence"]["mae"] == pytest.approx(1.5 / 255)
    with pytest.raises(InputError, match="people 1–16"):
        len(data.train)


def test_kth_original_videos_follow_the_publishers_frame_ranges(shared):
    data = load_dataset("kth20", root=shared / "data")
    video = cv2.VideoCapture(str(shared / "data/human/kth/person20_walking_d3_uncomp.avi"))
    listed = (shared / "data/human/kth/00sequences.txt").read_text()
    first_range = listed.split("person20_walking_d3")[1].split()[1].rstrip(",")
    start, stop = map(int, first_range.split("-"))
    frames = [video.read()[1][..., 2] / 255 for _ in range(stop)]
    expected = [cv2.resize(frame, (128, 128)) for frame in frames[-30:]]
    window = data.test[(stop - start + 1) // 30 - 1]
    assert np.abs(window[:, 0] - expected).mean() < 0.5 / 255
    assert len(data.train) > len(data.validation) > 0


@pytest.fixture
def human(tmp_path):
    folder = tmp_path / "human"
    (folder / "images").mkdir(parents=True)
    lists = {"train": "", "test": ""}
    for subject, green in (("S1", 0), ("S11", 60), ("S8", 120), ("S9", 180)):
        prefix = f"images/{subject}_Walking.60457274_"
        for number in range(1, 47, 5):
            picture = Image.new("RGB", (40, 40), (5 * number, green, 0))
            picture.save(folder / f"{prefix}{number:06}.jpg", quality=100)
        lists["train"] += f"{prefix},1,71\r\n"
        lists["test"] += f"{prefix},11,81\n"
    for name, text in lists.items():
        (folder / f"{name}.txt").write_bytes(text.encode() + b"\n")
    return tmp_path


def subjects(windows):
    return [round(255 * window[0, 1, 0, 0] / 60) for window in windows]


def test_human_takes_every_fifth_frame_in_rgb_and_splits_by_subject(human):
    data = load_dataset("human", root=human)
    assert data.test[0].shape == (8, 3, 256, 256)
    np.testing.assert_allclose(numbers(data.train[1]), 5 * np.arange(11, 47, 5), atol=2)
    assert [subjects(w) for w in (data.train, data.validation, data.test)] == [
        [0, 0],
        [2, 2],
        [1, 1, 3, 3],
    ]


def test_human_keeps_targets_after_the_past_and_within_the_video(human):
    data = load_dataset("human", 4, 2, root=human)
    np.testing.assert_allclose(numbers(data.train[0]), 5 * np.arange(1, 27, 5), atol=2)
    longer = data.train.with_history(6)
    assert len(longer) == 1
    np.testing.assert_array_equal(longer[0][2:], data.train[1])
    assert len(load_dataset("human", 4, 6, root=human).train) == 1


def test_the_openstl_protocol_scores_the_published_list_and_says_that_it_leaks(human):
    published = load_dataset("human", root=human, protocol="openstl")
    assert subjects(published.test) == [0, 1, 2, 3]
    assert not set(subjects(published.train)) & set(subjects(published.validation))
    data = load_dataset("human", root=human)
    report = evaluate(["persistence"], data, protocol="openstl", metrics=["mse"], max_windows=1)
    assert "also occur in training" in report.table()


def test_a_missing_frame_is_named(human):
    (human / "human/images/S1_Walking.60457274_000006.jpg").unlink()
    with pytest.raises(InputError, match=r"000006\.jpg is missing"):
        load_dataset("human", root=human).train[0]
