"""Every secret here contains s3cr, which no output may hold."""

import json
import shutil
import sqlite3
import sys
import threading
import tomllib
from contextlib import closing
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

from PIL import Image

from captures.catalog.maintenance.redacted_copy import redact_database
from lab.maintenance.redaction import RunRedactor
from rigs.virtual.covers import builtin_cover
from tests.lab import careless_camera
from tests.lab.cli_runner import cli, query, spawn, write_plan
from tests.rigs.cameras.mjpeg import MjpegServer

URL = "rtsp://admin:s3cr-pw@127.0.0.1:1/s3cr-path?token=s3cr-query"
COMMAND = ["snap", "--user", "me:s3cr-user", "-H", "Authorization: Bearer s3cr-header"]
SCRIPT = "import sys; print(sys.argv, file=sys.stderr); open('sent', 'a').write(sys.argv[1]); 1/0"
NOTIFY = f"notify = {json.dumps([sys.executable, '-c', SCRIPT, 's3cr-notify'])}\n"
SCREEN = '[displays.screen]\ndriver = "virtual"\nmodel = "tn"\n[stage]\ndriver = "virtual"\n'
PLAIN = '[cameras.c]\ndriver = "virtual"\nmodel = "webcam"\n'
CARELESS = f"""
[cameras.c]
driver = "tests.lab.careless_camera:Camera"
model = "webcam"
password = "s3cr-one"
url = "{URL}"
command = {json.dumps(COMMAND)}
note = "seen at {URL}, zoom 2"
"""


def leaks(folder, *outputs):
    texts = {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    texts |= {output: output.encode() for output in outputs}
    return [name for name, data in texts.items() if b"s3cr" in data]


def start(folder, bench):
    (folder / "bench.toml").write_text(bench, "utf-8")
    plan = write_plan(folder, top="count = 1")
    done = cli("run", plan, "--bench", folder / "bench.toml", "--lab", folder / "lab", "--json")
    assert done.status == 0, done.err
    return done


def retake(folder, *extra):
    return cli("retake", "trial", "--camera", "c", "--lab", folder / "lab", *extra)


def store_as_released(folder):
    """Put the secrets where the first release put them."""
    data = tomllib.loads((folder / "bench.toml").read_text("utf-8"))
    snapshot = {"source": "somewhere/bench.toml", "folder": str(folder), "data": data}
    earlier = snapshot | {"data": data | {"notify": ["curl", "s3cr-earlier" * 1000]}}
    details = {"camera": {"source": URL.partition("?")[0], "ran": COMMAND, "model": "webcam"}}
    said = f"snap ended with status 1: s3cr-user is refused by {URL}"
    with closing(sqlite3.connect(folder / "lab/catalog.db")) as db, db:
        db.execute("PRAGMA secure_delete = OFF")
        db.execute("UPDATE runs SET bench = ?", [json.dumps(snapshot | {"earlier": [earlier]})])
        db.execute("UPDATE captures SET details = ?", [json.dumps(details)])
        db.execute("UPDATE events SET message = ? WHERE kind = 'fault'", [said])
        db.execute("INSERT INTO wrong_pairs VALUES ('deleted', ?)", ["s3cr-deleted" * 5000])
        db.execute("DELETE FROM wrong_pairs")


def test_no_output_of_a_run_or_a_check_holds_a_secret(tmp_path, capfd):
    done = start(tmp_path, NOTIFY + SCREEN + CARELESS)
    lab = tmp_path / "lab"
    checked = cli("check", "--bench", tmp_path / "bench.toml", "--lab", lab, "--json")
    assert not leaks(lab, done.out, done.err, checked.out, checked.err, *capfd.readouterr())
    assert "s3cr-notify" in (tmp_path / "sent").read_text("utf-8")
    assert "ended with status 1" in done.err

    faults = [row["message"] for row in query(lab, "SELECT * FROM events WHERE kind = 'fault'")]
    assert faults[0] == "rtsp://[hidden]@127.0.0.1:1/[hidden]?[hidden] refuses '[hidden]'."
    assert "exit status 7" in faults[1]
    camera = json.loads(query(lab, "SELECT details FROM captures")[0]["details"])["camera"]
    assert camera["model"] == "webcam"
    assert camera["note"].endswith(", zoom 2")


def test_an_agent_neither_sends_nor_logs_a_secret(tmp_path):
    (tmp_path / "pi.toml").write_text(CARELESS.replace(":Camera", ":InChild"), "utf-8")
    agent = spawn("agent", tmp_path / "pi.toml", "--listen", "tcp://127.0.0.1:0")
    try:
        line = next(line for line in agent.stderr if line.startswith("agent = "))
        (tmp_path / "bench.toml").write_text(f"{SCREEN}[cameras.c]\n{line}", "utf-8")
        plan = write_plan(tmp_path, top="count = 1")
        done = cli("run", plan, "--bench", tmp_path / "bench.toml", "--lab", tmp_path / "lab")
    finally:
        agent.terminate()
        logged = agent.communicate()
    assert "refuses '[hidden]'" in str(query(tmp_path / "lab", "SELECT message FROM events"))
    assert not leaks(tmp_path / "lab", done.out, done.err, *logged)


def test_a_stream_and_a_trigger_keep_their_secrets(tmp_path):
    Image.fromarray(builtin_cover(0, 64)).save(tmp_path / "frame.jpg")
    server = MjpegServer((tmp_path / "frame.jpg").read_bytes())
    live = server.url.replace("//", "//me:s3cr@") + "/s3cr-path?token=s3cr-query"
    # FFmpeg prints the whole address of a playlist's missing segment.
    lines = "#EXTM3U", "#EXT-X-TARGETDURATION:1", "#EXTINF:1,", "missing.ts", "#EXT-X-ENDLIST"
    (tmp_path / "list.m3u8").write_text("\n".join(lines), "utf-8")
    files = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=files.serve_forever, args=[0.05], daemon=True).start()
    playlist = f"http://me:s3cr@127.0.0.1:{files.server_port}/list.m3u8"
    dead = ["http://127.0.0.1:1/s3cr?key=s3cr", playlist, URL]
    trigger = [sys.executable, "-c", "import sys; sys.exit(str(sys.argv))", *COMMAND[1:]]
    tables = [f'driver = "webcam"\nwarmup_s = 0\nsource = "{url}"' for url in (live, *dead)]
    tables.append(f'driver = "folder"\nfolder = "."\ntrigger = {json.dumps(trigger)}')
    bench = "".join(f"[cameras.c{n}]\n{table}\n" for n, table in enumerate(tables))
    (tmp_path / "bench.toml").write_text(bench, "utf-8")
    with closing(server), files:
        check = spawn(
            "check", "--bench", tmp_path / "bench.toml", "--lab", tmp_path / "lab", "--json"
        )
        out, err = check.communicate()
        files.shutdown()
    found = {finding["subject"]: finding for finding in json.loads(out)["checks"]}
    assert found["camera c0"]["ok"]
    assert "cannot open http://127.0.0.1:1/[hidden]" in found["camera c1"]["summary"]
    assert "ended with status 1" in found["c4 alone"]["summary"]
    assert not leaks(tmp_path / "lab", out, err)


def test_a_retake_reads_the_secrets_again_and_nothing_else(tmp_path):
    start(tmp_path, NOTIFY + SCREEN + CARELESS)
    bench = tmp_path / "bench.toml"
    edited = bench.read_text("utf-8").replace("s3cr-one", "s3cr-two").replace("zoom 2", "zoom 3")
    bench.write_text(edited.replace("s3cr-notify", "s3cr-renewed"), "utf-8")
    assert retake(tmp_path).status == 0
    assert careless_camera.logins[-1] == "s3cr-two"
    assert "s3cr-renewed" in (tmp_path / "sent").read_text("utf-8")
    assert "zoom 3" not in str(query(tmp_path / "lab", "SELECT details FROM captures"))

    bench.write_text(edited.replace("127.0.0.1:1", "127.0.0.1:2"), "utf-8")
    changed = retake(tmp_path)
    moved = bench.rename(tmp_path / "moved.toml")
    for done, why in ((changed, "has changed"), (retake(tmp_path), "is gone")):
        assert done.status == 2
        assert f"bench.toml {why}" in done.err
        assert "--bench FILE" in done.err
    assert retake(tmp_path, "--bench", moved).status == 0
    assert cli("resume", "trial", "--lab", tmp_path / "lab").status == 0
    assert not leaks(tmp_path / "lab", changed.err)


def test_a_run_resumes_without_notify_if_the_bench_file_is_gone(tmp_path):
    start(tmp_path, NOTIFY + SCREEN + PLAIN)
    (tmp_path / "sent").unlink()
    (tmp_path / "bench.toml").unlink()
    done = retake(tmp_path)
    assert done.status == 0
    assert "no notification will be sent" in done.err
    assert not (tmp_path / "sent").exists()


def test_a_released_run_resumes_without_its_file_and_its_copy_loses_the_secrets(tmp_path):
    start(tmp_path, NOTIFY + SCREEN + CARELESS)
    store_as_released(tmp_path)
    away = (tmp_path / "bench.toml").rename(tmp_path / "away")
    for _ in range(2):
        assert retake(tmp_path).status == 0
    away.rename(tmp_path / "bench.toml")

    copy = tmp_path / "copy"
    shutil.copytree(tmp_path / "lab", copy / "lab")
    assert leaks(copy) == ["catalog.db"]
    redact_database(copy / "lab/catalog.db", RunRedactor)
    assert [path.name for path in copy.glob("lab/catalog*")] == ["catalog.db"]
    assert not leaks(copy)
    rows = (
        "SELECT bench FROM runs UNION SELECT message FROM events UNION SELECT details FROM captures"
    )
    once = query(copy / "lab", rows)
    assert "snap ended with status 1: [hidden] is refused by rtsp://" in str(once)
    redact_database(copy / "lab/catalog.db", RunRedactor)
    assert query(copy / "lab", rows) == once

    assert retake(copy).status == 0
    assert careless_camera.logins[-1] == "s3cr-one"
    assert not leaks(copy)
