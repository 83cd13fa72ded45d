"""Whose photos are whose, and files that could take a process down."""

import io
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edgeface.errors import EdgefaceError
from edgeface.vision.images import (
    ImageError,
    find_people,
    find_photos,
    read_image,
    read_photo,
    survey_people,
    survey_person,
)
from edgeface.vision.video import video_frames


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def names(people):
    return {name: [file.name for file in files] for name, files in people.items()}


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("Ann/up", ".."),
        ("Ann/up", "../.."),
        ("Ann/more/up", "../.."),
        ("Ann/friend", "../Bob"),
        ("Ann/friend.jpg", "../Bob/b.jpg"),
        ("Ann/friend", "../../elsewhere"),
        ("Ann/friend", "../../elsewhere/Cy"),
        ("Everyone", "."),
        ("Everyone", ".."),
        ("Robert", "Bob"),
        ("Robert.jpg", "Bob/b.jpg"),
    ],
)
def test_a_link_never_gives_one_person_anothers_photos(tmp_path, link, target):
    fill(tmp_path, "people/Ann/more/a.jpg", "people/Bob/b.jpg", "elsewhere/Cy/c.jpg")
    folder = tmp_path / "people"
    (folder / "Cy").symlink_to("../elsewhere/Cy")
    (folder / link).symlink_to(target)
    survey, expected = survey_people(folder), {"Ann": ["a.jpg"], "Bob": ["b.jpg"], "Cy": ["c.jpg"]}
    assert names(survey.people) == names(find_people(folder)) == expected
    assert [path for path, _ in survey.skipped] == [folder / link]


def test_one_persons_folder_does_not_lead_up_or_to_a_neighbour(tmp_path):
    ann = fill(tmp_path, "people/Ann/a.jpg", "people/Bob/b.jpg", "phone/a.mp4") / "people/Ann"
    (ann / "up").symlink_to("..")
    assert find_photos(ann) == [ann / "a.jpg"]
    (ann / "friend").symlink_to("../Bob")
    (ann / "phone").symlink_to(tmp_path / "phone")
    files, skipped = survey_person(ann)
    assert files == [ann / "a.jpg", ann / "phone/a.mp4"]
    assert [path.name for path, _ in skipped] == ["friend", "up"]


def test_loose_files_and_videos_are_people_and_the_rest_is_named(tmp_path):
    people = {
        "Ann": ["1.jpg", "ann_2.jpg"],
        "Bob": ["clip.MOV"],
        "Dr. Cy O'Neil": ["Dr. Cy O'Neil (2).png", "Dr. Cy O'Neil.JPG"],
        "Guest 1": ["Guest 1.jpg"],
        "Guest 2": ["Guest 2.jpg"],
        "Win": ["Win.mp4"],
        "李雷": ["李雷.heic"],
    }
    nobody = ["IMG_0012.jpg", "20240101_120000.jpg", "logo.png", "Screenshot 1.png", "DSC01.JPG"]
    loose = [file for files in list(people.values())[2:] for file in files]
    fill(tmp_path, "Ann/1.jpg", "ann_2.jpg", "Bob/clip.MOV", "Eve/cv.txt", "a.txt", *loose, *nobody)
    survey = survey_people(tmp_path)
    assert names(survey.people) == people
    assert {path.name for path, _ in survey.skipped} == {"Eve", *nobody}


@given(
    st.sets(st.text("Aa 12_().-", min_size=1, max_size=6).filter(lambda s: s[0] != "."), max_size=6)
)
def test_every_loose_photo_is_someones_or_is_named_as_skipped(tmp_path_factory, stems):
    folder = fill(tmp_path_factory.mktemp("loose"), *(f"{stem}.jpg" for stem in stems))
    survey = survey_people(folder)
    listed = [file for files in survey.people.values() for file in files]
    assert sorted(listed + [path for path, _ in survey.skipped]) == sorted(folder.iterdir())
    assert all(name.strip() for name in survey.people)


def jpeg_claiming(width, height, **options):
    Image.new("RGB", (16, 16)).save(file := io.BytesIO(), "JPEG", **options)
    size = struct.pack(">HH", height, width)
    return file.getvalue().replace(b"\x00\x11\x08\x00\x10\x00\x10", b"\x00\x11\x08" + size)


def test_a_jpeg_in_several_scans_is_refused_from_its_header():
    one_channel_first = jpeg_claiming(12_000, 9000).replace(
        b"\xda\x00\x0c\x03", b"\xda\x00\x0c\x01"
    )
    for content in jpeg_claiming(12_000, 9000, progressive=True), one_channel_first:
        with pytest.raises(ImageError, match=r"too many pixels.*108 million, as progressive JPEG"):
            read_image(io.BytesIO(content))


def test_a_huge_file_is_refused_unread(tmp_path):
    (file := tmp_path / "a.jpg").write_bytes(jpeg_claiming(16, 16))
    os.truncate(file, 10**9)
    with pytest.raises(ImageError, match="larger than 100 MB"):
        read_image(file)


READ_UNDER_A_CAP = """
import resource, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from edgeface.heap import share_heap
from edgeface.vision import decoding, images
share_heap()
with ThreadPoolExecutor(2) as pool:
    used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (used + 270_000_000,) * 2)
    print(*pool.map(lambda name: images.read_image(Path(name)).shape, sys.argv[1:]))
"""


def test_the_largest_photos_are_read_under_a_memory_cap_even_by_two_threads(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGBA", (8000, 6000)).save(tmp_path / "a.png", compress_level=1, exif=exif)
    Image.new("RGB", (8800, 6600)).save(tmp_path / "b.jpg", progressive=True)
    command = [sys.executable, "-c", READ_UNDER_A_CAP, tmp_path / "a.png", tmp_path / "b.jpg"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.strip() == "(2000, 1500, 3) (1650, 2200, 3)", done.stderr


def test_the_factor_leads_back_to_the_files_own_pixels():
    Image.new("L", (6000, 300)).save(file := io.BytesIO(), "PNG")
    image, factor = read_photo(file)
    assert (image.shape, factor) == ((100, 2000, 3), 3)


def write_video(path, size):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, size)
    for _ in range(2):
        writer.write(np.zeros((*size[::-1], 3), np.uint8))
    writer.release()
    return path


@pytest.mark.parametrize("name", [b"caf\xe9.avi", b"100%d.avi", b"http:a.avi"])
def test_a_video_is_read_whatever_its_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    shutil.copy(write_video(tmp_path / "plain.avi", (64, 48)), path := Path(os.fsdecode(name)))
    assert [seconds for seconds, _ in video_frames(path)] == [0, 0.1]


def test_a_video_beyond_4k_is_refused(tmp_path):
    with pytest.raises(EdgefaceError, match="4K or less"):
        next(video_frames(write_video(tmp_path / "a.avi", (4800, 2400))))
