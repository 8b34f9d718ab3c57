"""The two wheels, and the extra `engine` that leads from one to the other."""

import ctypes
import fnmatch
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import Distribution, PathDistribution

import pytest
from packaging.requirements import Requirement

from hatch_metadata import engine_address
from runthrough.run.isolation.copying import copy_checkout
from specserve.native.build import is_intact, library_pattern
from tests.installing import ROOT, UV, call, commit_all

TESTER, ENGINE = (
    tomllib.loads((folder / "pyproject.toml").read_text()) for folder in (ROOT, ROOT / "engine")
)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    copy_checkout(ROOT, folder)
    return folder


@pytest.fixture(scope="module")
def wheels(checkout):
    (checkout / ".venv").symlink_to(sys.prefix)
    call("make", "dist", cwd=checkout)
    return {wheel.name.split("-")[0]: wheel for wheel in (checkout / "dist").glob("*.whl")}


def packaged_files(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in names)
    return {name for name in names if ".dist-info/" not in name}


def source_files(package):
    files = (path for path in package.rglob("*") if path.is_file())
    return {path.relative_to(package.parent).as_posix() for path in files}


def test_the_testers_wheel_is_small_and_pure(wheels, checkout):
    wheel = wheels["runthrough"]
    assert wheel.name.endswith("-py3-none-any.whl") and wheel.stat().st_size < 1_000_000
    assert packaged_files(wheel) == source_files(checkout / "runthrough")


def test_the_engines_wheel_holds_the_heads_and_a_library_that_loads(wheels, checkout, tmp_path):
    wheel = wheels["specserve"]
    (library,) = fnmatch.filter(packaged_files(wheel), f"specserve/native/{library_pattern()}")
    assert not wheel.name.endswith("-any.whl")
    assert packaged_files(wheel) == source_files(checkout / "engine/specserve") | {library}
    for method in ("eagle3", "mtp", "dflash"):
        assert f"specserve/heads/smollm2-360m-{method}/model.safetensors" in packaged_files(wheel)
    ctypes.CDLL(zipfile.ZipFile(wheel).extract(library, tmp_path))
    assert is_intact(tmp_path / library)


def test_the_extra_names_the_engines_wheel_and_never_a_registrys(wheels):
    about = next(
        at for at in zipfile.Path(wheels["runthrough"]).iterdir() if "dist-info" in at.name
    )
    requirements = map(Requirement, PathDistribution(about).requires)
    ours = [each for each in requirements if each.name in ("specserve", "runthrough")]
    assert [each.url for each in ours] == [wheels["specserve"].as_uri()]


def test_the_engine_names_a_dependency_that_it_lacks(wheels, tmp_path):
    call(*UV, "venv", "--python", sys.executable, tmp_path)
    call(*UV, "pip", "install", "--python", tmp_path, "--no-deps", wheels["specserve"])
    export = ["export", "--source_model", "absent", "--model_repository_path", "models"]
    done = subprocess.run([tmp_path / "bin/specserve", *export], cwd=tmp_path, capture_output=True)
    assert done.returncode == 1 and b"is missing; install specserve again" in done.stderr


@pytest.fixture
def light_checkout(tmp_path):
    """Both programs without the heads, any dependency or the compiler: it installs in seconds."""
    folder = tmp_path / "a checkout"
    copy_checkout(ROOT, folder)
    shutil.rmtree(folder / "engine/specserve/heads")
    for file in (folder / "pyproject.toml", folder / "engine/pyproject.toml"):
        text = re.sub(r"(?ms)^dependencies = \[.*?^\]", "", file.read_text())
        file.write_text(re.sub(r'(?m)^ *"ziglang.*', "", text))
    return folder


def install(installer, requirement, environment):
    """Installs into a new environment. Returns what was installed, and what the installer said."""
    call(*UV, "venv", "--clear", "--python", sys.executable, environment)
    python, cache = environment / "bin/python", environment.with_name("pip-cache")
    command = {
        "pip": [sys.executable, "-m", "pip", "--python", python, "install", "--cache-dir", cache],
        "uv": [UV[0], "--system-certs", "pip", "install", "--python", python],
    }[installer]
    said = call(*command, "--verbose", requirement, stderr=subprocess.STDOUT)
    found = Distribution.discover(path=list(map(str, environment.glob("lib/*/site-packages"))))
    return {each.name for each in found}, said


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_the_extra_installs_both_from_a_checkout_with_no_compiler(
    installer, light_checkout, tmp_path
):
    names, said = install(installer, f"{light_checkout}[engine]", tmp_path / "env")
    assert names == {"runthrough", "specserve"}
    assert "native library was not built, so it will run on torch" in said
    shutil.rmtree(light_checkout)
    assert call(tmp_path / "env/bin/specserve", "--version").strip() == ENGINE["project"]["version"]


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_the_extra_installs_both_from_git_and_again_from_the_cache(
    installer, light_checkout, tmp_path
):
    repository = light_checkout.rename(tmp_path / "repository")
    host = "localhost" if installer == "pip" else ""  # pip 23 needs one
    address = f"git+file://{host}{repository}@{commit_all(repository)}"
    for _ in range(2):
        names, _ = install(installer, f"runthrough[engine] @ {address}", tmp_path / "env")
        assert names == {"runthrough", "specserve"}


def test_the_extra_installs_both_from_the_wheel_of_uv_build(light_checkout, tmp_path):
    call(*UV, "build", "--python", sys.executable, cwd=light_checkout)
    (wheel,) = light_checkout.glob("dist/*.whl")
    assert install("uv", f"{wheel}[engine]", tmp_path / "env")[0] == {"runthrough", "specserve"}


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"SPECSERVE_NEED_NATIVE": "1"}, "ziglang"),
        ({"SPECSERVE_PLATFORM": "windows-x86_64"}, "ziglang"),
        ({"SPECSERVE_PLATFORM": "amiga"}, "there is no platform 'amiga'; choose from linux-x86_64"),
    ],
)
def test_a_wheel_for_others_is_never_built_without_the_library(light_checkout, variables, message):
    command = [UV[0], "--system-certs", "build", "--wheel", light_checkout / "engine"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode != 0 and message in done.stderr


@pytest.mark.parametrize(
    ("origin", "named"),
    [
        ("https://example.invalid/a.git", True),
        ("ssh://git@example.invalid/a.git", True),
        ("https://token@example.invalid/a.git", False),
        ("https://me:token@example.invalid/a.git", False),
    ],
)
def test_a_secret_in_a_git_address_stays_out_of_the_metadata(tmp_path, origin, named):
    clone = tmp_path / "pip-req-build-abc"
    clone.mkdir()
    (clone / "file").touch()
    commit = commit_all(clone)
    call("git", "-C", clone, "remote", "add", "origin", origin)
    from_git = f"git+{origin}@{commit}#subdirectory=engine"
    assert engine_address(clone) == (from_git if named else (clone / "engine").as_uri())


def test_both_have_one_version_and_one_licence():
    assert TESTER["project"]["version"] == ENGINE["project"]["version"]
    assert (ROOT / "LICENSE").read_text() == (ROOT / "engine/LICENSE").read_text()


def test_every_dependency_has_a_lower_bound_that_the_lock_file_meets():
    groups = [
        *TESTER["tool"]["hatch"]["metadata"]["hooks"]["custom"]["extras"].values(),
        *ENGINE["project"]["optional-dependencies"].values(),
        *(each["project"]["dependencies"] for each in (TESTER, ENGINE)),
        *(each["build-system"]["requires"] for each in (TESTER, ENGINE)),
    ]
    locked = dict(line.split("==") for line in (ROOT / "requirements-dev.lock").read_text().split())
    for requirement in (Requirement(text) for group in groups for text in group):
        assert ">=" in str(requirement.specifier), requirement
        assert locked[requirement.name] in requirement.specifier, requirement


def test_the_lock_file_names_no_registry():
    assert "://" not in (ROOT / "requirements-dev.lock").read_text()
