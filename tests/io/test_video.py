"""Video against plain sequential decoding, and animations against Pillow."""

import av
import numpy as np
import pytest
from PIL import Image

from tests.io.saving import as_frames, decoded, moving, noise, save_animation, save_video
from wast import open_source, read_clip

GROUPS = {"g": "12", "bf": "2"}
OPEN = {"x264-params": "open-gop=1:keyint=12:min-keyint=12:bframes=3:b-adapt=0:scenecut=0"}
VIDEOS = {
    "closed.mp4": ("libx264", GROUPS),
    "open.mp4": ("libx264", OPEN),
    "open.mkv": ("libx264", OPEN),
    "open.avi": ("libx264", OPEN),
    "open.ts": ("libx264", OPEN),
    "fragments.mp4": ("libx264", {**GROUPS, "container": {"movflags": "frag_keyframe+empty_moov"}}),
    "refresh.mp4": ("libx264", {"x264-params": "intra-refresh=1:keyint=12"}),
    "trimmed.mp4": ("libx264", {**GROUPS, "stamps": range(-5, 45)}),
    "phone.mov": ("libx265", {"x265-params": "keyint=12:log-level=none:pools=none"}),
    "divx.avi": ("mpeg4", GROUPS),
    "disc.mpg": ("mpeg2video", GROUPS),
    "vp8.webm": ("libvpx", {"g": "12", "auto-alt-ref": "1"}),
    "vp9.webm": ("libvpx-vp9", {"g": "12", "deadline": "realtime"}),
    "old.wmv": ("wmv2", {"g": "12"}),
}


def assert_windows_match(path):
    expected, source = decoded(path), open_source(path)
    assert source.lengths == (len(expected),)
    for start in range(len(expected)):
        window = source.read(start, 3).frames
        np.testing.assert_array_equal(window, expected[start : start + 3], err_msg=f"at {start}")


def test_a_title_in_an_old_code_page_does_not_matter(tmp_path):
    def entitle(stream):
        stream.container.metadata["title"] = "Cafe terrace"

    path = save_video(tmp_path / "old.avi", moving(6), "mpeg4", prepare=entitle)
    expected, content = decoded(path), path.read_bytes()
    assert b"Cafe" in content
    path.write_bytes(content.replace(b"Cafe", "Café".encode("cp1252")))
    np.testing.assert_array_equal(read_clip(path).frames, expected)


@pytest.mark.parametrize("name", VIDEOS)
def test_seeking_gives_the_frames_of_sequential_decoding(tmp_path, name):
    codec, options = VIDEOS[name]
    # x265 writes past its buffers on the smallest frames.
    pictures = moving(50, 128, 128) if codec == "libx265" else moving(50)
    assert_windows_match(save_video(tmp_path / name, pictures, codec, **options))


@pytest.mark.parametrize("skipped", [3, 10])
def test_a_recording_that_starts_in_mid_stream(tmp_path, skipped):
    whole = save_video(tmp_path / "whole.mkv", moving(60), **OPEN)
    with av.open(str(whole)) as old, av.open(str(tmp_path / "part.mkv"), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in [*old.demux(video=0)][skipped:-1]:
            packet.stream = stream
            new.mux(packet)
    assert_windows_match(tmp_path / "part.mkv")


@pytest.mark.parametrize("name", ["closed.mp4", "open.avi", "divx.avi", "open.ts", "phone.ts"])
def test_a_cut_off_video_gives_its_whole_frames_and_says_so(tmp_path, name):
    codec, options = VIDEOS[name.replace("phone.ts", "phone.mov")]
    if name.endswith("mp4"):
        options = {**options, "container": {"movflags": "+faststart"}}
    path = save_video(tmp_path / name, noise(30, 128, 128, 3), codec, **options)
    whole, content = decoded(path), path.read_bytes()
    with av.open(str(path)) as container:
        packets = [(packet.pos, packet.size) for packet in container.demux(video=0)]
    for number in range(14, 19):
        position, size = packets[number]
        path.write_bytes(content[: (position + size // 2) | 1])
        source = open_source(path)
        (length,) = source.lengths
        assert number - 4 <= length <= number
        np.testing.assert_array_equal(source.read().frames, whole[:length])
        np.testing.assert_array_equal(source.read(length - 2).frames, whole[length - 2 : length])
        assert "cut off" in source.describe()


def test_a_stream_cut_off_between_its_cells_loses_the_torn_frame(tmp_path):
    path = save_video(tmp_path / "a.ts", noise(20, 128, 128, 3), "mpeg2video", g="12")
    whole = decoded(path)
    path.write_bytes(path.read_bytes()[: -3 * 188])
    np.testing.assert_array_equal(read_clip(path).frames, whole[:-1])


def test_damage_in_the_middle_is_skipped_as_a_player_does(tmp_path):
    path = save_video(tmp_path / "a.mp4", moving(90), **GROUPS)
    with av.open(str(path)) as container:
        position = [*container.demux(video=0)][30].pos
    with path.open("r+b") as stream:
        stream.seek(position)
        stream.write(b"\xff" * 8)
    source = open_source(path)
    np.testing.assert_array_equal(source.read().frames, decoded(path))
    assert source.lengths == (89,)
    assert "damaged" in source.describe()


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_video_is_upright(tmp_path, turns, mirrored):
    def turn(stream):  # Anticlockwise, and then mirrored.
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    path = save_video(tmp_path / "a.mov", moving(3), prepare=turn)
    expected = np.rot90(decoded(path), turns, axes=(2, 3))[..., :: -1 if mirrored else 1]
    np.testing.assert_array_equal(read_clip(path).frames, expected)
    halved = expected.reshape(3, 3, expected.shape[2] // 2, 2, -1, 2).mean((3, 5))
    assert np.abs(read_clip(path, max_side=24).frames - halved).mean() < 0.04


def test_sixteen_bit_grey_video_keeps_its_values(tmp_path):
    depth = noise(4, 8, 10, dtype="u2") * 400
    clip = read_clip(save_video(tmp_path / "a.mkv", depth, "ffv1", "gray16le"))
    np.testing.assert_array_equal(clip.frames[:, 0], depth)


def test_uneven_frame_times_are_reported(tmp_path):
    assert (
        "uneven"
        in read_clip(save_video(tmp_path / "a.mkv", moving(4), stamps=[0, 1, 2, 5])).describe()
    )
    assert "uneven" not in read_clip(save_video(tmp_path / "b.mkv", moving(4))).describe()


@pytest.mark.parametrize("name", ["a.gif", "a.apng", "a.webp"])
def test_animations_are_composited_on_white(tmp_path, name):
    pictures = np.zeros((4, 8, 10, 4), np.uint8)
    pictures[:, 0, 0] = pictures[:, -1, -1] = 255
    for t in range(4):
        pictures[t:, 2:5, 2 * t : 2 * t + 2] = (255, 0, 60 * t, 255)  # Only the change is saved.
    save_animation(tmp_path / name, pictures, lossless=True, duration=40)
    clip = read_clip(tmp_path / name, start=2)
    expected = np.where(pictures[..., 3:], pictures[..., :3], 255)
    np.testing.assert_array_equal(clip.frames, as_frames(expected)[2:])
    assert clip.fps == 25


def test_the_poster_of_an_animated_png_is_not_a_frame(tmp_path):
    save_animation(tmp_path / "a.png", moving(4), default_image=True)
    np.testing.assert_array_equal(read_clip(tmp_path / "a.png").frames, as_frames(moving(4))[1:])


def test_a_misnamed_file_is_read_as_what_it_is(tmp_path):
    first, *rest = map(Image.fromarray, moving(3))
    first.save(tmp_path / "a.mp4", "PNG", save_all=True, append_images=rest)
    clip = read_clip(tmp_path / "a.mp4")
    np.testing.assert_array_equal(clip.frames, as_frames(moving(3)))
    assert "despite its name" in clip.describe()
