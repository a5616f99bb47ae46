"""A bench file: which devices there are, where they are mounted, and how to build them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import Field

from rigs import remote
from rigs.drivers import Context, Kind, find_driver
from rigs.errors import SettingsError
from rigs.settings import Settings, did_you_mean, read_toml, validate

_VIRTUAL_BENCH = Path(__file__).parent / "virtual" / "bench.toml"
_DEFAULT_MOUNT = "main"
_SETTLE_S = {"display": 0.2, "stage": 0.5, "camera": 0.0}


class Mount(Settings):
    """Where a mount holds its lens, from the point that the stage positions."""

    right_cm: float = 0.0
    up_cm: float = 0.0
    back_cm: float = 0.0


class Room(Settings):
    """The `[clearance]` table: the display's rim, and how far the lens stays from it."""

    bezel_cm: float = Field(default=1.5, ge=0)
    margin_cm: float = Field(default=5.0, ge=0)


class _Common(Settings):
    """The keys of a device's table that are not its driver's."""

    driver: str | None = None
    agent: str | None = None
    width_cm: float | None = Field(default=None, gt=1, le=1000)
    settle_s: float | None = Field(default=None, ge=0, le=600)
    mount: str | None = None
    note: str = ""


class _BenchFile(Settings):
    displays: dict[str, dict[str, Any]] = Field(default_factory=dict)
    cameras: dict[str, dict[str, Any]] = Field(default_factory=dict)
    stage: dict[str, Any] | None = None
    mounts: dict[str, Mount] = Field(default_factory=dict)
    clearance: Room = Room()
    notify: tuple[str, ...] = ()
    note: str = ""


@dataclass(frozen=True)
class DeviceSpec:
    """One device as the bench file describes it. A device without a mount is never swapped."""

    kind: Kind
    name: str
    driver: str | None
    agent: str | None
    settings: Mapping[str, Any]
    width_cm: float | None
    settle_s: float
    mount: str | None
    offset_cm: tuple[float, float, float]
    note: str


@dataclass(frozen=True)
class Bench:
    """A validated bench file. Loading one touches no device."""

    displays: Mapping[str, DeviceSpec]
    cameras: Mapping[str, DeviceSpec]
    stage: DeviceSpec
    clearance: Room
    notify: tuple[str, ...]
    note: str
    source: str
    folder: Path
    data: Mapping[str, Any]

    def spec(self, kind: Kind, name: str) -> DeviceSpec:
        if kind == "stage":
            return self.stage
        specs = self.displays if kind == "display" else self.cameras
        if name not in specs:
            raise SettingsError(f"{self.source}: no {kind} {name!r}. {did_you_mean(name, specs)}")
        return specs[name]

    def build(self, kind: Kind, name: str, context: Context) -> Any:
        """The device, not yet open: in this process, in a child, or behind its agent."""
        spec = self.spec(kind, name)
        context = replace(context, name=spec.name, folder=self.folder, offset_cm=spec.offset_cm)
        if spec.agent is not None:
            link = remote.AgentSettings.model_validate(spec.settings)
            keys = self.folder / Path(link.keys).expanduser() if link.keys else None
            return remote.connect(kind, spec.agent, context, device=link.device or name, keys=keys)
        driver = find_driver(kind, str(spec.driver))
        if getattr(driver, "own_process", False):
            return remote.spawn(kind, str(spec.driver), dict(spec.settings), context)
        return driver(driver.Settings.model_validate(spec.settings), context)

    def snapshot(self) -> dict[str, Any]:
        """JSON data from which `from_snapshot` makes the same bench."""
        return {"source": self.source, "folder": str(self.folder), "data": self.data}

    @classmethod
    def from_snapshot(cls, snapshot: Mapping[str, Any]) -> "Bench":
        return _parse(snapshot["data"], snapshot["source"], Path(snapshot["folder"]))


def load_bench(path: Path | str) -> Bench:
    """Read a bench file. The word `virtual` names the built-in simulated bench."""
    if str(path) == "virtual":
        return _parse(read_toml(_VIRTUAL_BENCH), "the virtual bench", Path())
    return _parse(read_toml(Path(path)), str(path), Path(path).resolve().parent)


def _parse(data: Mapping[str, Any], source: str, folder: Path) -> Bench:
    file = validate(_BenchFile, data, source)
    mounts = {_DEFAULT_MOUNT: Mount()} | file.mounts

    def specs(kind: Kind, tables: Mapping[str, dict[str, Any]]) -> dict[str, DeviceSpec]:
        return {name: _spec(kind, name, table, mounts, source) for name, table in tables.items()}

    stage = {"driver": "manual"} if file.stage is None else file.stage
    return Bench(
        displays=specs("display", file.displays),
        cameras=specs("camera", file.cameras),
        stage=_spec("stage", "stage", stage, mounts, source),
        clearance=file.clearance,
        notify=file.notify,
        note=file.note,
        source=source,
        folder=folder,
        data=data,
    )


def _spec(
    kind: Kind, name: str, table: Mapping[str, Any], mounts: Mapping[str, Mount], source: str
) -> DeviceSpec:
    place = ["stage"] if kind == "stage" else [f"{kind}s", name]
    where = f"{source}: [{'.'.join(place)}]"
    ours = {key: value for key, value in table.items() if key in _Common.model_fields}
    settings = {key: value for key, value in table.items() if key not in ours}
    common = validate(_Common, ours, source, place)
    model = _settings_model(kind, common, where)
    for key in settings:
        if key not in model.model_fields:
            hint = did_you_mean(key, [*model.model_fields, *_Common.model_fields])
            raise SettingsError(f"{where} has the unknown key {key!r}. {hint}")
    validate(model, settings, source, place)
    if kind == "camera" and common.mount is not None and common.mount not in mounts:
        raise SettingsError(
            f"{where} names the mount {common.mount!r}, which has no [mounts.{common.mount}] "
            f"table. {did_you_mean(common.mount, mounts)}"
        )
    virtual = common.driver == "virtual"
    mount = common.mount or (None if virtual else _DEFAULT_MOUNT)
    place_of = mounts[mount] if kind == "camera" and mount else Mount()
    usual_settle_s = 0.0 if virtual else _SETTLE_S[kind]
    return DeviceSpec(
        kind=kind,
        name=name,
        driver=common.driver,
        agent=common.agent,
        settings=settings,
        width_cm=common.width_cm,
        settle_s=usual_settle_s if common.settle_s is None else common.settle_s,
        mount=mount,
        offset_cm=(place_of.right_cm, place_of.up_cm, place_of.back_cm),
        note=common.note,
    )


def _settings_model(kind: Kind, common: _Common, where: str) -> type[Settings]:
    if (common.driver is None) == (common.agent is None):
        raise SettingsError(f'{where} needs either driver = "..." or agent = "tcp://HOST:PORT".')
    if common.driver is None:
        return remote.AgentSettings
    try:
        return find_driver(kind, common.driver).Settings
    except SettingsError as error:
        raise SettingsError(f"{where}: {error}") from error
