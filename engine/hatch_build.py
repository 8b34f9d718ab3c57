"""Compiles the native library into the engine's wheel.

SPECSERVE_PLATFORM      a key of PLATFORMS: cross-compile, and tag the wheel for that platform
SPECSERVE_NEED_NATIVE   if set, a failure to compile fails the build, as it does with a platform
"""

import os
import runpy
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags

NATIVE = "specserve/native"
# Zig's target and the wheel's tag, for each platform that torch has wheels for.
PLATFORMS = {
    "linux-x86_64": ("x86_64-linux-gnu.2.28", "manylinux_2_28_x86_64"),
    "linux-aarch64": ("aarch64-linux-gnu.2.28", "manylinux_2_28_aarch64"),
    "windows-x86_64": ("x86_64-windows-gnu", "win_amd64"),
    "macos-arm64": ("aarch64-macos.13.0", "macosx_13_0_arm64"),
}


class NativeHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        platform = os.environ.get("SPECSERVE_PLATFORM")
        target, tag = _target_and_tag(platform)
        # Loaded by path, since importing the package would need torch.
        compiler = runpy.run_path(str(Path(self.root, NATIVE, "build.py")))
        editable = version == "editable"
        folder = Path(self.root, NATIVE) if editable else Path(self._scratch.name)
        suffix = Path(compiler["library_pattern"](target)).suffix
        try:
            for earlier in folder.glob(f"*{suffix}"):  # each edit gives a new name
                earlier.unlink()
            library = compiler["build"](folder, target)
        except Exception as error:
            if platform or os.environ.get("SPECSERVE_NEED_NATIVE"):
                raise
            self.app.display_warning(
                f"specserve's native library was not built, so it will run on torch: {error}"
            )
            return
        # ctypes loads the library, so one wheel serves every version of Python.
        build_data.update(pure_python=False, tag=f"py3-none-{tag}")
        if not editable:
            build_data["force_include"][str(library)] = f"{NATIVE}/{library.name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


def _target_and_tag(platform: str | None) -> tuple[str | None, str]:
    if not platform:
        # A build for this machine promises nothing about other machines' C libraries.
        return None, next(t for t in platform_tags() if not t.startswith(("many", "musl")))
    if platform not in PLATFORMS:
        raise ValueError(f"there is no platform {platform!r}; choose from {', '.join(PLATFORMS)}")
    return PLATFORMS[platform]
