"""A small lab in which each way of locating a photo has one success and one failure."""

from PIL import Image

from captures.catalog import Catalog
from captures.catalog.runs import get_run
from captures.corners import as_corners
from lab.data.curation import give_corners
from rigs.virtual.covers import builtin_cover
from tests.lab.cli_runner import cli, query, write_bench, write_plan

RIGHT = "60 40 260 40 260 200 60 200"
SHIFTED = "90 60 290 60 290 220 90 220"
UNLOCATABLE = "faults.blur = 1.0\nfaults.blur_px = 60"


def bench(folder, camera="", **others):
    return write_bench(folder, camera=f'model = "webcam"\n{camera}', **others)


def sweep(lab):
    """Make the run "trial". Shots 1 and 3 are captured. Shot 2's photo shows no markers."""
    plan = write_plan(lab.parent, top="count = 3", checks="retakes = 0\nsuspend_after = 2")
    blurred = bench(lab.parent, "faults.blur = [2]\nfaults.blur_px = 60")
    done = cli("run", plan, "--bench", blurred, "--lab", lab, "--json")
    assert (done.json["captured"], done.json["failed"]) == (2, 1), done.err


def write_photos(folder):
    """Write three photos: 0 has a clear outline, 1 is upside down, 2 is too faint to locate."""
    for number in range(3):
        cover = Image.fromarray(builtin_cover(number, 128))
        cover.save(folder / f"cover{number}.png")
        shown = cover.resize((200, 160)).rotate(180 * (number == 1))
        faint = number == 2
        photo = Image.new("RGB", (320, 240), (128, 128, 128) if faint else "black")
        photo.paste(shown.point(lambda v, f=faint: 126 + v // 64 if f else 90 + v // 2), (60, 40))
        photo.save(folder / f"photo{number}.png")


def import_photos(lab, corners=("", "", ""), camera="phone", name="old"):
    """Import the photos that lie beside the lab. A photo whose corners are None is left out."""
    rows = [
        f"photo{n}.png,cover{n}.png,{c},{camera}" for n, c in enumerate(corners) if c is not None
    ]
    manifest = lab.parent / "photos.csv"
    manifest.write_text("\n".join(["photo,cover,corners,camera", *rows]), "utf-8")
    done = cli("import", manifest, "--name", name, "--lab", lab)
    assert done.status in (0, 1), done.err


def click(lab, run):
    """Give corners for a failed shot's photo, as the watch page does. False if there is none."""
    unlocated = query(
        lab,
        "SELECT capture_list.capture FROM capture_list JOIN shot_list USING (shot) "
        "WHERE shot_list.run = ? AND state = 'failed' AND reason = 'nothing found'",
        run,
    )
    if not unlocated:
        return False
    numbers = [float(number) for number in RIGHT.split()]
    corners = list(zip(numbers[::2], numbers[1::2], strict=True))
    with Catalog(lab) as catalog:
        give_corners(catalog, get_run(catalog, run), unlocated[0]["capture"], as_corners(corners))
    return True


def decode(lab, run):
    return cli("decode", run, "--method", "pdq", "--lab", lab, "--json").json


def table(lab, *args):
    done = cli("table", *args, "--method", "pdq", "--lab", lab)
    assert done.status == 0, done.err
    return done
