"""What this machine can run, and how to get the rest."""

import os
import subprocess
import sys

from runthrough.pages import Shell
from runthrough.plan.routes import Route
from runthrough.run.bash.terminal import OLDEST_VERSION, version_of
from runthrough.run.cmd.wine.prefix import COMPILER
from runthrough.run.docker.daemon import connect
from runthrough.run.isolation.workspace import find_program
from runthrough.run.powershell.terminal import find_powershell

INSTALL_WINE = "sudo apt-get install wine wine64 gcc-mingw-w64-x86-64-win32"
INSTALL_POWERSHELL = "conda install -c conda-forge powershell"
# By `sys.platform`. Any other system gets Linux's line.
INSTALL_BASH = {"linux": "conda install -c conda-forge bash", "darwin": "brew install bash"}
INSTALL_DOCKER = {
    "linux": "sudo apt-get install docker.io",
    "darwin": "brew install --cask docker-desktop",
    "win32": "winget install Docker.DockerDesktop",
}
START_DOCKER = {
    "linux": "sudo systemctl start docker",
    "darwin": "docker desktop start",
    "win32": "docker desktop start",
}


def why_cannot_run(route: Route) -> str | None:
    """Says why the route cannot run here, with the line that installs what is missing."""
    if route.name == "macos" and sys.platform != "darwin":
        return "this route is for macOS; run it on a Mac"
    return _why_no_shell(route) or (why_missing("docker") if route.needs_docker else None)


def _why_no_shell(route: Route) -> str | None:
    if Shell.BASH in route.shells and os.name == "nt":
        return "this is Windows; run it inside WSL: wsl --install"
    if Shell.BASH in route.shells:
        if (bash := find_program("bash")) is None:
            return "bash is not installed: sudo apt-get install bash"
        if (version := version_of(bash)) < OLDEST_VERSION:
            found, oldest = (".".join(map(str, each)) for each in (version, OLDEST_VERSION))
            return f"{bash} is bash {found}, and {oldest} or later is needed: {_here(INSTALL_BASH)}"
    if Shell.POWERSHELL in route.shells and not find_powershell():
        return f"pwsh is not installed: {INSTALL_POWERSHELL}"
    if Shell.CMD in route.shells and os.name != "nt":
        missing = [name for name in ("wine", COMPILER) if not find_program(name)]
        if missing and sys.platform == "darwin":
            return "this is macOS; run it on Windows, or on Linux with Wine"
        if missing:
            return f"{missing[0]} is not installed: {INSTALL_WINE}"
    return None


def why_missing(need: str) -> str | None:
    """Says why `needs NEED` is not met here."""
    if need.lower() == "gpu":
        return None if _has_gpu() else "needs an NVIDIA GPU, and none was found"
    if need.lower() == "windows":
        return None if os.name == "nt" else "needs Windows builds of its programs"
    if need == "bwrap" and (program := find_program(need)):
        probe = [program, "--unshare-all", "--ro-bind", "/", "/", "true"]
        is_denied = subprocess.run(probe, capture_output=True, check=False).returncode
        return "needs bwrap, which may not make a sandbox here" if is_denied else None
    if need.lower() != "docker":
        return None if find_program(need) else f"needs {need}, which is not installed"
    if not find_program("docker"):
        return f"docker is not installed: {_here(INSTALL_DOCKER)}"
    if (daemon := connect()) is None:
        return f"no Docker daemon answers this user: {_here(START_DOCKER)}"
    daemon.close()
    return None


def _here(lines: dict[str, str]) -> str:
    return lines.get(sys.platform, lines["linux"])


def _has_gpu() -> bool:
    program = find_program("nvidia-smi")
    if program is None or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    listing = subprocess.run([program, "--list-gpus"], capture_output=True, check=False)
    return listing.returncode == 0 and b"GPU" in listing.stdout
