"""Settings for the camera."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from edgeface.options import Options

Fraction = Annotated[float, Field(ge=0, le=1)]
Region = tuple[Fraction, Fraction, Fraction, Fraction]  # left, top, width, height


class CameraOptions(Options):
    source: str = Field(
        "picamera",
        min_length=1,
        repr=False,
        description="`picamera` (`picamera:1` for a second one), a device such as `/dev/video0`, "
        "an `rtsp://` or `http://` URL, a video, or a folder of images.",
    )
    rotation_degrees: Literal[0, 90, 180, 270] = Field(
        0, description="Turn each frame clockwise by this much."
    )
    mirror: bool = Field(False, description="Swap left and right, after the rotation.")
    region: Region | None = Field(
        None,
        description="Look only at `[left, top, width, height]`, as fractions of the turned frame.",
    )
    width_px: int = Field(
        1280, ge=160, le=8192, description="The frame width asked of a Pi or USB camera."
    )
    height_px: int = Field(
        720,
        ge=120,
        le=8192,
        description="The frame height. Left unset, a Pi camera gives what shows its whole view.",
    )
    fps: float = Field(
        15, ge=1, le=120, description="The most frames a second taken from a camera or a folder."
    )
    exposure_ms: float | None = Field(
        None, gt=0, le=1000, description="A fixed exposure for a Pi or USB camera. Default: auto."
    )
    exposure_stops: float = Field(
        0, ge=-8, le=8, description="Brighten (+) or darken (-) a Pi camera's auto exposure."
    )
    focus_m: float | None = Field(
        None, ge=0.05, le=100, description="A Pi camera's fixed focus distance. Default: auto."
    )
    tuning_file: str | None = Field(
        None,
        min_length=1,
        description="A Pi camera's tuning file, by name or path, such as `imx219_noir.json`.",
    )
    camera_certificate: Path | None = Field(
        None, description="An `https` camera's own certificate (PEM), to trust that one alone."
    )
    usb_focus: int | None = Field(
        None, ge=0, le=65535, description="A USB camera's fixed focus, in its units. Default: auto."
    )
    stream_delay_s: float = Field(
        0, ge=0, le=3, description="How much older than its arrival a live frame is known to be."
    )
    frozen_after_s: float = Field(
        3, ge=1, description="A live picture that repeats exactly for this long is `frozen`."
    )
    image_hold_s: float = Field(
        0.5, gt=0, le=3600, description="How long a replay shows each image of a folder."
    )

    @field_validator("rotation_degrees", mode="before")
    @classmethod
    def _rotation_as_number(cls, degrees: object) -> object:
        return int(degrees) if isinstance(degrees, str) and degrees.isdecimal() else degrees

    @field_validator("region", mode="before")
    @classmethod
    def _region_as_list(cls, region: object) -> object:
        return region.strip("[] ").split(",") if isinstance(region, str) else region

    @field_validator("region")
    @classmethod
    def _region_is_inside(cls, region: Region | None) -> Region | None:
        if region:
            left, top, width, height = region
            if min(width, height) < 0.02 or max(left + width, top + height) > 1.001:
                raise ValueError(
                    "write [left, top, width, height] as fractions that stay inside the frame, "
                    "such as [0.25, 0, 0.5, 1] for the middle half"
                )
        return region
