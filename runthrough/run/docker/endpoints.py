"""The calls that a page may make, and what is done to each. Any other call is refused."""

import inspect
import re
from collections.abc import Callable
from typing import get_args

from runthrough.run.docker.calls import Call, Refusal
from runthrough.run.docker.creation import Creation
from runthrough.run.docker.credentials import add_login, add_logins
from runthrough.run.docker.images import Images
from runthrough.run.docker.listings import Listings
from runthrough.run.docker.mounts import Mounts
from runthrough.run.docker.scope import Kind, Scope

# A step gets the call, and those of the path's {fields} that it has parameters for.
Step = Callable[..., None]


class Endpoints:
    def __init__(self, scope: Scope, mounts: Mounts, images: Images, add_variables: Step) -> None:
        self._scope = scope
        lists, create = Listings(scope), Creation(scope, mounts)
        # The first match counts. A {container}, {network} or {volume} is looked up in the route.
        table: dict[str, list[Step]] = {
            "GET|HEAD /(_ping|version|info)": [],
            "POST /auth": [],
            "GET /events": [lists.events],
            "GET /system/df": [lists.disk_usage],
            "POST /(containers|networks|volumes)/prune": [lists.prune],
            "GET /containers/json": [lists.containers],
            "POST /containers/create": [create.container, add_variables],
            "GET /containers/{container}/(json|top|logs|changes|export|stats|attach/ws)": [],
            "POST /containers/{container}/start": [create.start],
            "POST /containers/{container}/(stop|restart|kill|pause|unpause|wait|update)": [],
            "POST /containers/{container}/(attach|resize|exec)": [],
            "POST /containers/{container}/rename": [create.rename],
            "GET|HEAD|PUT /containers/{container}/archive": [],
            "DELETE /containers/{container}": [],
            # Only the full id finds an exec, and a page learns those of its own containers only.
            "GET|POST /exec/[0-9a-f]+/(json|start|resize)": [],
            "GET /networks/?": [lists.networks],
            "POST /networks/create": [create.network],
            "GET /networks/{network}": [lists.network],
            "POST /networks/{network}/connect": [create.connect],
            "POST /networks/{network}/disconnect": [create.disconnect],
            "DELETE /networks/{network}": [],
            "GET /volumes": [lists.volumes],
            "POST /volumes/create": [mounts.volume],
            "GET|DELETE /volumes/{volume}": [],
            "GET /images/json": [images.listing],
            "GET /images/(search|get|{image}/(history|get))": [],
            "GET /images/{image}/json": [images.inspect],
            "GET /distribution/{image}/json": [add_login],
            "POST /images/create": [add_login, images.watch_tags],
            "POST /images/(load|{image}/tag)": [images.watch_tags],
            "POST /images/{image}/push": [],
            "POST /(images|build)/prune": [images.prune],
            "DELETE /images/{image}": [images.remove],
            "POST /commit": [create.commit, images.watch_tags],
            "POST /build": [create.build, add_logins, images.watch_tags],
            "POST /(session|build/cancel)": [],
            "POST /grpc": [images.watch_tags],  # BuildKit
        }
        self._table = {_pattern(endpoint): steps for endpoint, steps in table.items()}

    def apply(self, call: Call) -> None:
        for pattern, steps in self._table.items():
            if match := pattern.fullmatch(f"{call.method} {call.path}"):
                fields = self._resolve(call, match)
                for step in steps:
                    wanted = inspect.signature(step).parameters
                    step(call, **{name: fields[name] for name in fields if name in wanted})
                return
        raise Refusal(
            f"runthrough does not let a page call {call.method} {call.path}: "
            "a page may use images, and containers, networks and volumes of its own",
            # `docker inspect` tries every kind of object, and goes on only after a 404.
            status=404 if call.method == "GET" else 403,
        )

    def _resolve(self, call: Call, match: re.Match[str]) -> dict[str, str]:
        fields = match.groupdict()
        for kind in get_args(Kind):
            if kind in fields:
                fields[kind] = self._scope.resolve(kind, fields[kind])
                before, after = match.string[: match.start(kind)], match.string[match.end(kind) :]
                call.path = before.partition(" ")[2] + fields[kind] + after
        return fields


def _pattern(endpoint: str) -> re.Pattern[str]:
    methods, path = endpoint.split()
    fields = {kind: f"(?P<{kind}>/?[^/]+)" for kind in get_args(Kind)}
    return re.compile(
        rf"(?:{methods}) (?:/v[\d.]+)?" + path.format(image="(?P<image>.+)", **fields)
    )
