"""Classifying files by name: which are system files, and which belong to one exposure."""

import re
import unicodedata
from pathlib import PurePosixPath

JPEG_SUFFIXES = (".jpg", ".jpeg")
DEVELOPED_SUFFIXES = (
    *JPEG_SUFFIXES,
    *(".png", ".heic", ".heif", ".hif", ".webp", ".avif", ".tif", ".tiff", ".bmp"),
)
RAW_SUFFIXES = (
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".iiq", ".nef", ".nrw", ".orf"),
    *(".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srw", ".x3f"),
)

_HOUSEKEEPING = re.compile(
    r"""
    \..* | __macosx.* | icon\r | temporary\ items | network\ trash\ folder   # macOS, Linux, Android
    | lost\+found | lost\.dir
    | \$?recycle\.bin | recycler | system\ volume\ information | found\.\d{3}   # Windows
    | (eh)?thumbs(_vista)?\.db | desktop\.ini | ~\$.*
    | @(eadir|tmp|sharesnap|syno.*) | \#(recycle|snapshot) | .*@syno(eastream|resource)  # Synology
    | syno(photo|file)[_:]thumb.*
    | @(__thumb|recycle|recently-snapshot|transcode) | ~snapshot   # QNAP, NetApp
    | ~syncthing~.* | _gsdata_ | files_(trashbin|versions)   # Syncthing, GoodSync, Nextcloud
    | .*\.(lrdata|lrcat-data|cosessiondb) | captureone | nksc_param | picasa\.ini   # photo programs
    | canonmsc | thmbnl   # memory cards
    | .*\.(thm|lrv|xmp|aae|pp3|dop|cos|on1|[a-z0-9]+_original)   # sidecars; ExifTool's backups
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_PREVIEWS = re.compile(r"_*(cache|thumbs|thumbnails?|previews)|.*\.photoslibrary", re.IGNORECASE)
_INNER_SUFFIX = re.compile("(" + "|".join(map(re.escape, DEVELOPED_SUFFIXES + RAW_SUFFIXES)) + ")$")
# An iPhone exports an edit as IMG_E0001, Google Photos as ~2, and others add a word.
_EDIT = re.compile(
    r"(?<=^img_)e(?=\d+$)|~\d{1,2}$"
    r"|[ _-]\(?(edit|edited|bearbeitet|modifié|editado|modificato|已修改|編集済み)\)?(-\d+)?$"
)
_VARIANT = re.compile(
    r"(?<=^pxl_\d{8}_\d{9})\..*"  # Pixel: .MP, .NIGHT, .RAW-01.COVER, .PORTRAIT.ORIGINAL
    r"|\.raw-\d+.*|[._]mp$|[ ._-]raw$|__highres$"
    r"|^mv(?=img_)"  # a motion photo
    r"|(?<=^img_)o(?=\d+$)"  # an iPhone's original beside its edit
)


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def is_housekeeping(name: str) -> bool:
    """Return whether a system, NAS, sync tool or photo program keeps this name for itself.

    Hidden names include files that are still being written, such as Android's `.pending-...jpg`.
    """
    return bool(_HOUSEKEEPING.fullmatch(name))


def holds_previews(folder: str) -> bool:
    """Return whether programs use this name for a folder of thumbnails. A person might too."""
    return bool(_PREVIEWS.fullmatch(folder))


def exposure_of(name: str) -> str:
    """Return the stem that all files of one exposure share: JPEG, RAW, motion photo and edit."""
    return _VARIANT.sub("", _EDIT.sub("", _stem(name)))


def is_edit(name: str) -> bool:
    return bool(_EDIT.search(_stem(name)))


def _stem(name: str) -> str:
    """Return the stem, without the old extension that converters may keep, as in IMG_1.CR2.jpg."""
    return _INNER_SUFFIX.sub("", unicodedata.normalize("NFC", PurePosixPath(name).stem).casefold())
