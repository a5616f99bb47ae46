"""A camera's image processing: exposure, noise, colour, tone and the JPEG file."""

import io

import cv2
import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational

from rigs.protocols import Pixels
from rigs.virtual.geometry import BAYER, Floats
from rigs.virtual.models import VERSION, CameraModel

_HEADROOM = 1.4
"""A photosite clips at this multiple of the full scale that `metered_grey` refers to."""
_LONGEST_EXPOSURE_S = 1 / 60
_BASE_ISO, _MAX_ISO = 100, 3200
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def develop(
    light: Floats, nits: float, camera: CameraModel, name: str, rng: np.random.Generator
) -> bytes:
    """Return the JPEG of four Bayer planes, in which 1 stands for `nits`."""
    means = _meter(light)
    # The reflected-light meter's equation, with its usual constant of 12.5.
    iso_seconds_per_gain = 12.5 * camera.f_number**2 / (0.18 * nits)
    longest = _LONGEST_EXPOSURE_S * _MAX_ISO / iso_seconds_per_gain
    gain = min(camera.metered_grey / float(means @ _LUMA), longest)
    iso = max(_BASE_ISO, gain * iso_seconds_per_gain / _LONGEST_EXPOSURE_S)
    balance = (means[1] / means) ** camera.white_balance
    mosaic = _read_out(light, gain, balance, camera.full_well_e * _BASE_ISO / iso, camera, rng)
    picture = _render(mosaic, camera)
    file = io.BytesIO()
    exif = _exif(camera, name, gain * iso_seconds_per_gain / iso, iso)
    Image.fromarray(picture).save(file, "JPEG", quality=camera.jpeg_quality, exif=exif)
    return file.getvalue()


def saturation_matrix(saturation: float) -> Floats:
    return np.asarray(saturation * np.eye(3) + (1 - saturation) * _LUMA, np.float32)


def _meter(light: Floats) -> Floats:
    """Return the centre-weighted mean of red, green and blue."""
    sample = light[[0, 1, 3], ::5, ::5]
    down, across = (np.exp(-(np.linspace(-2.4, 2.4, size) ** 2)) for size in sample.shape[1:])
    return np.asarray(sample @ across @ down / (across.sum() * down.sum()) + 1e-6, np.float32)


def _read_out(
    light: Floats,
    gain: float,
    balance: Floats,
    white_e: float,
    camera: CameraModel,
    rng: np.random.Generator,
) -> Pixels:
    """Return the noisy, white-balanced mosaic, as its square root so that eight bits suffice."""
    mosaic = np.empty((camera.height_px, camera.width_px), np.uint8)
    for plane, (row, column, colour) in zip(light, BAYER, strict=True):
        electrons = plane * (gain * white_e)
        noise = rng.standard_normal(plane.shape, np.float32)
        electrons += noise * np.sqrt(electrons + camera.read_noise_e**2)
        scale = 255 * float(balance[colour] / white_e / _HEADROOM) ** 0.5
        mosaic[row::2, column::2] = cv2.convertScaleAbs(np.sqrt(electrons.clip(0)), alpha=scale)
    return mosaic


def _render(mosaic: Pixels, camera: CameraModel) -> Pixels:
    picture = cv2.cvtColor(mosaic, cv2.COLOR_BayerRGGB2RGB_EA)
    picture = cv2.transform(picture, saturation_matrix(camera.saturation))
    if camera.local_tone:
        # Dark regions are lifted and bright ones held back, as a phone's HDR mode does.
        size = (camera.width_px // 16, camera.height_px // 16)
        small = cv2.resize(mosaic, size, interpolation=cv2.INTER_AREA).astype(np.float32)
        around = cv2.GaussianBlur(small, (0, 0), 2.2) / 255
        lift = (
            (0.15 + (camera.metered_grey / _HEADROOM) ** 0.5) / (0.15 + around)
        ) ** camera.local_tone
        lift_128 = cv2.resize(cv2.convertScaleAbs(lift, alpha=128), mosaic.shape[::-1])
        picture = cv2.multiply(picture, cv2.merge([lift_128] * 3), scale=1 / 128)
    picture = cv2.LUT(picture, _tone_curve(camera.contrast))
    soft = cv2.GaussianBlur(picture, (5, 5), 0)
    sharp = cv2.addWeighted(picture, 1 + camera.sharpening, soft, -camera.sharpening, 0)
    return np.asarray(sharp, np.uint8)


def _tone_curve(contrast: float) -> Pixels:
    """Return an S-curve that deepens shadows and rolls off highlights."""
    root = np.linspace(0, 1, 256)
    curve = root**contrast / (root**contrast + (0.85 * (1 - root)) ** contrast)
    return np.asarray(np.round(255 * curve), np.uint8)


def _exif(camera: CameraModel, name: str, exposure_s: float, iso: float) -> Image.Exif:
    tag = ExifTags.Base
    exif = Image.Exif()
    exif[tag.Make] = "nimark-lab simulator"
    exif[tag.Model] = f"simulated {name}"
    exif[tag.Software] = f"nimark-lab simulator {VERSION}"
    exif[tag.Orientation] = 1
    exif.get_ifd(ExifTags.IFD.Exif).update(
        {
            tag.ExposureTime: IFDRational(1, round(1 / exposure_s)),
            tag.FNumber: IFDRational(round(camera.f_number * 10), 10),
            tag.ISOSpeedRatings: round(iso),
            tag.FocalLength: IFDRational(round(camera.aperture_mm * camera.f_number * 100), 100),
            tag.FocalLengthIn35mmFilm: round(camera.focal_35mm),
        }
    )
    return exif
