import io
import os
import struct
import zlib
from contextlib import suppress

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edgeface.vision.decoding import MAX_SIDE_PX
from edgeface.vision.images import ImageError, find_people, find_photos, read_image

pillow_heif.register_heif_opener()

ROWS, COLUMNS = np.mgrid[:96, :64]
RGB = np.dstack([ROWS * 2 + 40, COLUMNS * 3, np.full_like(ROWS, 30)]).astype(np.uint8)
PICTURE = Image.fromarray(RGB)
FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "PPM"]
Turn = Image.Transpose
STORED_AS = {
    2: Turn.FLIP_LEFT_RIGHT,
    3: Turn.ROTATE_180,
    4: Turn.FLIP_TOP_BOTTOM,
    5: Turn.TRANSPOSE,
    6: Turn.ROTATE_90,
    7: Turn.TRANSVERSE,
    8: Turn.ROTATE_270,
}


def encoded(picture, kind, **options):
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def read(content):
    return read_image(io.BytesIO(content), "holiday.jpg")


def assert_shows(image, rgb, tolerance=5):
    assert (image.shape, image.dtype) == (rgb.shape, np.uint8)
    assert image.flags.writeable
    assert np.abs(image[..., ::-1].astype(int) - rgb).mean() < tolerance


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_same_bgr_picture(kind):
    assert_shows(read(encoded(PICTURE, kind)), RGB)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_every_orientation_comes_out_upright(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = PICTURE.transpose(STORED_AS[orientation])
    assert_shows(read(encoded(stored, kind, exif=exif.tobytes())), RGB)


@pytest.mark.parametrize(("mode", "kind"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("RGBA", "PNG")])
def test_other_colour_modes(mode, kind):
    assert_shows(read(encoded(PICTURE.convert(mode), kind)), RGB)


def test_the_first_of_several_pictures_is_used():
    for kind in "MPO", "GIF", "TIFF":
        others = {"save_all": True, "append_images": [Image.new("RGB", PICTURE.size)]}
        assert_shows(read(encoded(PICTURE, kind, **others)), RGB)


@pytest.mark.parametrize(
    ("kind", "dtype", "white"),
    [
        ("PNG", "u2", 65535),
        ("PPM", "u2", 65535),
        ("TIFF", ">u2", 65535),
        ("PNG", "u2", 4095),
        ("TIFF", "f4", 1),
    ],
)
def test_deep_grey_is_scaled_not_clipped(kind, dtype, white):
    deep = Image.fromarray((RGB[..., 0] / 255 * white).astype(dtype))
    assert_shows(read(encoded(deep, kind)), RGB[..., [0, 0, 0]], tolerance=1)


def test_sixteen_bit_colour():
    deep = cv2.imencode(".png", RGB[..., ::-1].astype(np.uint16) * 257)[1].tobytes()
    assert_shows(read(deep), RGB, tolerance=1)


def test_what_is_transparent_is_white():
    cut_out = PICTURE.copy()
    cut_out.putalpha(Image.fromarray((ROWS >= 48).astype(np.uint8) * 255))
    assert_shows(read(encoded(cut_out, "PNG")), np.where(ROWS[..., None] >= 48, RGB, 255), 0.1)


@pytest.mark.parametrize(("kind", "size"), [("JPEG", (5800, 8700)), ("BMP", (2000, 3000))])
def test_a_large_photo_is_reduced(kind, size):
    image = read(encoded(PICTURE.resize(size, Image.Resampling.NEAREST), kind))
    assert MAX_SIDE_PX / 2 <= image.shape[0] <= MAX_SIDE_PX
    assert_shows(cv2.resize(image, PICTURE.size, interpolation=cv2.INTER_AREA), RGB)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("kept", [0, 0.05, 0.6, 0.95])
def test_a_truncated_file_is_refused_by_name(kind, kept):
    noise = np.random.default_rng(0).integers(0, 256, RGB.shape, np.uint8)
    whole = encoded(Image.fromarray(noise), kind)
    with pytest.raises(ImageError, match=r"holiday\.jpg"):
        read(whole[: int(len(whole) * kept)])


@pytest.mark.parametrize("size", [(9000, 9000), (12_000, 12_000), (60_000, 60_000), (1, 10**7)])
def test_a_pixel_bomb_is_refused_from_its_header(size):
    png = encoded(PICTURE, "PNG")
    header = b"IHDR" + struct.pack(">II", *size) + png[24:29]
    with pytest.raises(ImageError, match=r"holiday\.jpg has too many pixels"):
        read(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])


def test_broken_metadata_does_not_spoil_a_photo():
    for exif in b"Exif\0\0junk", b"Exif\0\0II*\0\xff\xff\xff\x7f":
        assert_shows(read(encoded(PICTURE, "JPEG", exif=exif)), RGB)


SAMPLES = [encoded(PICTURE, kind) for kind in FORMATS]


@given(st.sampled_from(SAMPLES), st.integers(0, 300), st.binary(min_size=1, max_size=3))
def test_a_corrupt_file_gives_a_picture_or_a_clear_error(whole, at, junk):
    with suppress(ImageError):
        assert read(whole[:at] + junk + whole[at + len(junk) :]).shape[2] == 3


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ImageError, match=r"gone\.jpg: No such file"):
        read_image(tmp_path / "gone.jpg")


def test_folders_give_photos_in_natural_order_and_no_junk(tmp_path):
    photos = ["Ada/2.JPG", "Ada/10", "Ada/broken.png", "Ada/more/1.dat", "Bob/1.jpg"]
    junk = ["Ada/._2.JPG", "Ada/Thumbs.db", ".git/1.jpg", "Ada/@eaDir/1.jpg", "stray.jpg"]
    for name in [*photos, *junk, "Ada/notes.txt", "Empty/.DS_Store"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        is_text = name.endswith(("txt", "png"))
        (tmp_path / name).write_bytes(b"BMW notes" if is_text else SAMPLES[0])
    (tmp_path / "Ada/more/loop").symlink_to(tmp_path / "Ada")
    (tmp_path / "Ada/self").symlink_to("self")
    os.mkfifo(tmp_path / "Ada/pipe.jpg")
    expected = [tmp_path / name for name in photos]
    assert find_people(tmp_path) == {"Ada": expected[:4], "Bob": expected[4:]}
    assert find_photos(tmp_path / "Ada/notes.txt") == [tmp_path / "Ada/notes.txt"]


def test_files_from_real_cameras_and_editors(data_dir):
    folder = data_dir / "photo-formats"
    images = {file.name: read_image(file) for file in find_photos(folder)}
    assert len(images) == len(list(folder.iterdir()))
    for name, image in images.items():
        for prefix, reference in ("hopper", "hopper.png"), ("Portrait", "Portrait_1.jpg"):
            if name.startswith(prefix):
                assert_shows(image, images[reference][..., ::-1], tolerance=8)
        assert image.std() > 5
