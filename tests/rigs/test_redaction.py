import json
import traceback

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import field_validator

from rigs import Bench, Context, Settings, SettingsError, load_bench
from rigs.contract import Assistant
from rigs.redaction import Secrets, redact_bench, redact_value


class Strict:
    class Settings(Settings):
        api_key: str = ""
        pin: int = 0

        @field_validator("api_key")
        @classmethod
        def _long(cls, key):
            raise ValueError(f"{key} is too short.")


@pytest.mark.parametrize(
    ("key", "value", "stored"),
    [
        ("source", "http://cam:8080/video", "http://cam:8080/video"),
        ("source", "rtsp://me:p@ss@cam/live/ch0", "rtsp://[hidden]@cam/live/ch0"),
        ("source", "rtsp://me:a/b?c@cam/live", "rtsp://[hidden]"),
        ("source", "http://cam/video?key=a@b", "http://[hidden]"),
        ("source", "rtsps://cam:7441/Xy12?srtp", "rtsps://cam:7441/[hidden]?[hidden]"),
        ("source", "/dev/video0", "/dev/video0"),
        ("agent", "tcp://[::1]:5757", "tcp://[::1]:5757"),
        ("notify", ["curl", "-u", "me:pw"], ["curl", "[hidden]"]),
        ("notify", ["curl -u me:pw"], ["[hidden]"]),
        ("notify", ["TOKEN=abc", "send"], ["[hidden]"]),
        ("trigger", ["C:\\Program Files\\a.exe", "b"], ["C:\\Program Files\\a.exe", "[hidden]"]),
        ("trigger", ["./shoot"], ["./shoot"]),
        ("shell_command", "snap abc", "[hidden]"),
        ("extra", ["abc"], ["[hidden]"]),
        ("apiKey", "abc", "[hidden]"),
        ("pin", 1234, "[hidden]"),
        ("headers", {"X-Own": "abc"}, "[hidden]"),
        ("config", {"iso": 100, "wifipassword": "abc"}, {"iso": 100, "wifipassword": "[hidden]"}),
        ("host", "me:pw@cam", "[hidden]"),
        ("licence", "sk-4f9Qz81LmPw07XbN5", "[hidden]"),
        ("serial", "0000000000000000a1b2c3d4", "0000000000000000a1b2c3d4"),
        ("keyboard", "us", "us"),
        ("keys", "secrets/controller", "secrets/controller"),
        ("folders", ["/sdcard/DCIM"], ["/sdcard/DCIM"]),
        ("limits", [-60, 60], [-60, 60]),
    ],
)
def test_what_is_stored_of_a_setting(key, value, stored):
    assert redact_value(key, value) == stored
    assert redact_value(key, stored) == stored


SECRETS = st.text(" '\"\\/?#@:&=%.-é$1a", max_size=6).map(lambda text: f"s3cr{text}s3cr")
FORMS = [
    lambda secret: {"source": f"rtsp://me:{secret}@cam/live"},
    lambda secret: {"source": f"http://cam/video?token={secret}"},
    lambda secret: {"source": f"http://cam/{secret}/video"},
    lambda secret: {"trigger": ["snap", secret]},
    lambda secret: {"trigger": ["snap", f"--key={secret}"]},
    lambda secret: {"login": {"word": secret}},
    lambda secret: {"password": secret},
]


@given(SECRETS, st.sampled_from(FORMS))
def test_no_secret_is_stored_or_repeated(secret, form):
    table = form(secret)
    stored = redact_bench({"cameras": {"c": table}})
    assert "s3cr" not in json.dumps(stored)
    assert redact_bench(stored) == stored
    (value,) = table.values()
    for said in (str(value), repr(value), json.dumps(value)):
        assert "s3cr" not in Secrets(table).from_text(f"failed with {said}. Try again.")


def test_a_message_keeps_its_other_words():
    secrets = Secrets({"trigger": ["snap", "--capture", "-n", "1", "swordfish"]})
    text = "snap --capture ended with status 1: swordfish is wrong"
    assert secrets.from_text(text) == "snap --capture ended with status 1: [hidden] is wrong"


def test_a_note_keeps_its_words_and_links():
    note = "the bench at 5000 lux, lamp https://example.org/lamps/a12"
    assert redact_bench({"notify": ["ntfy", "send", "bench", "5000"], "note": note})["note"] == note


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ('notify = "curl -u me:s3cr"', "notify"),
        ('notify = ["curl", ["s3cr"]]', "notify[1]"),
        ('notify = ["curl", "s3cr\\q"]', "line 1"),
        ('cameras = "rtsp://me:s3cr@cam"', "cameras"),
        ('cameras = [{ driver = "webcam", source = "rtsp://me:s3cr@cam" }]', "cameras"),
        ('[cameras.c]\ndriver = "webcam"\nsource = ["rtsp://me:s3cr@cam"]', "cameras.c.source"),
        ('[cameras.c]\ndriver = "webcam"\nwidth_px = "http://cam/?s3cr"', "cameras.c.width_px"),
        ('[cameras.c]\ndriver = "rtsp://me:s3cr@cam"', "cameras.c"),
        ('[cameras.c]\nagent = "tcp://me:s3cr@cam:1"', "tcp://HOST:PORT"),
        (f'[cameras.c]\ndriver = "{__name__}:Strict"\napi_key = "s3cr"', "is too short"),
        (f'[cameras.c]\ndriver = "{__name__}:Strict"\npin = "s3cr"', "cameras.c.pin"),
    ],
)
def test_a_mistake_is_located_without_quoting_a_secret(tmp_path, text, place):
    (tmp_path / "bench.toml").write_text(text, "utf-8")
    with pytest.raises(SettingsError) as caught:
        load_bench(tmp_path / "bench.toml").build("camera", "c", Context("c", Assistant()))
    assert place in str(caught.value)
    assert "s3cr" not in "".join(traceback.format_exception(caught.value))


def test_a_snapshot_gives_the_same_bench_again(tmp_path):
    text = f'notify = ["send", "s3cr"]\n[cameras.c]\ndriver = "{__name__}:Strict"\npin = 4711'
    (tmp_path / "bench.toml").write_text(text, "utf-8")
    bench = load_bench(tmp_path / "bench.toml")
    stored = json.dumps(bench.snapshot())
    assert json.loads(stored)["data"]["cameras"]["c"]["pin"] == "[hidden]"
    assert "s3cr" not in stored + repr(bench)
    assert Bench.from_snapshot(json.loads(stored)) == bench
