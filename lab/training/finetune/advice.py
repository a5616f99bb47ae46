"""Advice on the bench, from the causes of the errors that fine-tuning left."""

from collections.abc import Iterator, Mapping

from nimark.training.finetune.causes import Cause

# The estimates tend to be low.
_WORTH_SAYING = 0.05
_ADVICE = {
    "clipping": "{area} of the picture is clipped or nearly so, which causes about {errors} of the "
    "remaining errors. Lower the camera's exposure.",
    "glare": "Stray light lifts the shadows in {area} of the picture, which causes about {errors} "
    "of the remaining errors. Darken the room, or brighten the display.",
    "moire": "Moiré or noise shows in {area} of the picture, which causes about {errors} of the "
    "remaining errors. Change the distance or the zoom a little, or defocus slightly.",
    "alignment": "Misalignment causes about {errors} of the remaining errors. Use the frame's "
    "markers, and run `nimark-lab calibrate`.",
    "tone": "Tone and colour vary between photos, which causes about {errors} of the remaining "
    "errors. Lock the exposure and the white balance, and turn HDR off.",
}


def advise(causes: Mapping[str, Cause]) -> Iterator[str]:
    """Yield a line for each large cause, the largest first."""
    for name, cause in sorted(causes.items(), key=lambda item: -item[1].errors):
        if cause.errors >= _WORTH_SAYING:
            yield _ADVICE[name].format(area=f"{cause.area or 0:.0%}", errors=f"{cause.errors:.0%}")
