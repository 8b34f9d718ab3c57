"""A container's mounts, and the volumes that a page makes."""

import json
import re
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from docker.errors import NotFound

from runthrough.run.docker.calls import Call, Json, Refusal, respell
from runthrough.run.docker.daemon import inspect_image
from runthrough.run.docker.scope import Scope
from runthrough.run.docker.sources import Bind, Overlay, Sources

# SOURCE:TARGET[:OPTIONS], where the source may start with a drive on Windows.
_BIND = re.compile(r"((?:[A-Za-z]:(?=[\\/].*:/))?[^:]+):([^:]+)(?::(.*))?")
_HOLD_NO_FILES_OF_THE_HOST = ("tmpfs", "image")


class Mounts:
    def __init__(self, scope: Scope, sources: Sources) -> None:
        self._scope, self._sources = scope, sources
        self._options_label = f"{scope.label}.options"
        self._asked: dict[str, str] = {}  # the page's path, by what was mounted for it

    def confine(self, config: Json) -> None:
        """Changes the mounts of a container that is about to be made."""
        host = config["HostConfig"]
        binds: list[str] = []
        asked = [*(host.get("Mounts") or []), *self._cache_mounts(host)]
        mounts = [each for given in asked for each in self._mount(given)]
        for text in host.get("Binds") or []:
            if not (match := _BIND.fullmatch(text)):
                config["Volumes"] = {**(config.get("Volumes") or {}), text: {}}
                continue
            source, target, options = match.groups("")
            if not Path(source).anchor:
                source = self._named_volume(source, host.get("VolumeDriver"))
            elif isinstance(found := self._find(source, "ro" not in options.split(",")), Bind):
                # `z` among the options would relabel the user's file.
                source, options = str(found.path), "ro" if found.read_only else options
            else:
                mounts += self._overlay_mounts(found, source, target, "ro" in options.split(","))
                continue
            binds.append(":".join(filter(None, [source, target, options])))
        host["Binds"], host["Mounts"] = binds, mounts
        for target in self._anonymous_targets(config):
            mounts += self._mount({"Type": "volume", "Target": target})

    def volume(self, call: Call) -> None:
        volume = respell(call.json(), "Name", "Labels", "Driver", "DriverOpts")
        volume["Name"] = self._scope.resolve("volume", volume.get("Name") or "")
        volume["Labels"], volume["DriverOpts"] = self._labels_and_options(
            volume.get("Labels"), volume.get("Driver"), volume.get("DriverOpts")
        )

    def present(self, value: Any) -> Any:
        """Returns JSON with each mount and volume as the page asked for it."""
        if isinstance(value, list):
            return [self.present(each) for each in value]
        if not isinstance(value, dict):
            return value
        value = {key: self.present(each) for key, each in value.items()}
        if isinstance(labels := value.get("Labels"), dict) and self._options_label in labels:
            value["Options"] = json.loads(labels[self._options_label])
        if "Destination" in value and (
            asked := self._asked.get(value.get("Name") or value.get("Source", ""))
        ):
            value = {key: value[key] for key in value if key not in ("Name", "Driver")}
            value |= {"Type": "bind", "Source": asked}
        return value

    def _cache_mounts(self, host: Json) -> list[Json]:
        sources = [mount.get("Source") or "" for mount in host.get("Mounts") or []]
        sources += [match[1] for match in map(_BIND.fullmatch, host.get("Binds") or []) if match]
        folders = (Path(source) for source in sources if source.startswith("/"))
        caches = {str(each) for path in folders for each in self._sources.caches_linked_from(path)}
        return [{"Type": "bind", "Source": each, "Target": each} for each in caches]

    def _mount(self, mount: Json) -> list[Json]:
        respell(mount, "Type", "Source", "Target", "ReadOnly", "BindOptions", "VolumeOptions")
        kind = mount.get("Type")
        if kind == "bind":
            return self._bind_mount(mount)
        if kind == "volume":
            mount["Source"] = self._scope.resolve("volume", mount.get("Source") or "")
            options = mount["VolumeOptions"] = mount.get("VolumeOptions") or {}
            driver = options.get("DriverConfig") or {}
            options["Labels"], driver["Options"] = self._labels_and_options(
                options.get("Labels"), driver.get("Name"), driver.get("Options")
            )
        elif kind not in _HOLD_NO_FILES_OF_THE_HOST:
            raise Refusal(f"runthrough does not let a page make a mount of the type {kind}")
        return [mount]

    def _bind_mount(self, mount: Json) -> list[Json]:
        source, target = mount.get("Source", ""), mount.get("Target", "")
        may_create = (mount.get("BindOptions") or {}).get("CreateMountpoint")
        self._check_source(source, may_create)
        read_only = bool(mount.get("ReadOnly"))
        found = self._find(source, not read_only)
        if isinstance(found, Bind):
            return [mount | {"Source": str(found.path), "ReadOnly": read_only or found.read_only}]
        return self._overlay_mounts(found, source, target, read_only)

    def _check_source(self, source: str, may_create: bool | None = False) -> None:
        if not Path(source).anchor:
            raise Refusal(f"invalid mount path: '{source}' mount path must be absolute", 400)
        if not may_create and not self._sources.exists(Path(source)):
            raise Refusal(f"bind source path does not exist: {source}", 400)

    def _find(self, source: str, writable: bool) -> Bind | Overlay:
        found = self._sources.find(Path(source), writable)
        if isinstance(found, Bind):
            self._asked[str(found.path)] = source
        return found

    def _overlay_mounts(
        self, overlay: Overlay, source: str, target: str, read_only: bool
    ) -> list[Json]:
        """Returns the mount of the overlay, and those that cover what it must not show."""
        name = self._scope.real_name(overlay.key)
        labels = self._scope.labels({self._scope.internal_label: "true"})
        self._scope.api.create_volume(name, "local", overlay.options, labels)
        self._asked[name] = source
        volume = {"Type": "volume", "Source": name, "VolumeOptions": {"NoCopy": True}}
        socket = {"Type": "bind", "Source": str(self._sources.socket)}
        return [
            volume | {"Target": target, "ReadOnly": read_only},
            *({"Type": "tmpfs", "Target": str(Path(target, each))} for each in overlay.hidden),
            *(socket | {"Target": str(Path(target, each))} for each in overlay.sockets),
        ]

    def _named_volume(self, given: str, driver: str | None) -> str:
        """The daemon would make a missing volume itself, but without the label."""
        name = self._scope.resolve("volume", given)
        self._scope.api.create_volume(name, driver or None, labels=self._scope.labels())
        return name

    def _anonymous_targets(self, config: Json) -> set[str]:
        """Returns the paths at which the daemon would make a volume without the label."""
        host, api = config["HostConfig"], self._scope.api
        wanted = list(config.get("Volumes") or {})
        taken = [mount.get("Target", "") for mount in host["Mounts"]]
        taken += [match[2] for match in map(_BIND.fullmatch, host["Binds"]) if match]
        taken += host.get("Tmpfs") or {}
        with suppress(NotFound):  # The daemon will say what is missing.
            wanted += (inspect_image(api, config["Image"])["Config"] or {}).get("Volumes") or {}
            for other in host["VolumesFrom"]:
                mounts = api.inspect_container(other.partition(":")[0])["Mounts"]
                taken += [mount["Destination"] for mount in mounts]
        absolute = {PurePosixPath("/", path) for path in wanted}
        return set(map(str, absolute - set(map(PurePosixPath, taken))))

    def _labels_and_options(
        self, labels: dict[str, str] | None, driver: str | None, options: dict[str, str] | None
    ) -> tuple[dict[str, str], dict[str, str] | None]:
        """A label keeps the page's own options, which Compose compares with its file."""
        if not options:
            return self._scope.labels(labels), options
        labels = self._scope.labels(labels) | {self._options_label: json.dumps(options)}
        return labels, self._driver_options(driver or "local", options)

    def _driver_options(self, driver: str, options: dict[str, str]) -> dict[str, str]:
        kind, flags = options.get("type", ""), set(options.get("o", "").split(","))
        if driver == "local" and flags & {"bind", "rbind"}:
            self._check_source(source := options.get("device", ""))
            found = self._sources.find(Path(source), writable="ro" not in flags)
            if isinstance(found, Overlay):
                return _overlay_options(found, read_only="ro" in flags)
            mode = options["o"] + (",ro" if found.read_only else "")
            return options | {"device": str(found.path), "o": mode}
        if driver == "local" and kind == "overlay":
            return _overlay_options(self._sources.nested_overlay(options["o"]), "ro" in flags)
        if driver == "local" and (kind == "tmpfs" or "device" not in options):
            return options
        raise Refusal(
            f"runthrough does not let a page make a volume of the type {kind or driver}, "
            "whose files would be outside the route"
        )


def _overlay_options(overlay: Overlay, read_only: bool) -> dict[str, str]:
    if overlay.hidden:  # Only a container's own mounts can be covered.
        raise Refusal("runthrough does not let a page make a volume that holds the user's home")
    return overlay.options | {"o": ("ro," if read_only else "") + overlay.options["o"]}
