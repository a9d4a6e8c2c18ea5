"""Each kind of install works from an empty folder, with no checkout.

pip needs a package index and compiles everything again, so its tests wait for TILECHECK_TEST_PIP.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import COMMAND, ROOT
from trace_files import Capture

KERNEL = ROOT / "tests/python/nki_kernels/staging.py"
WEIGHTS = "256x128x1x1:float32"
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("PYTHONPATH", "TILECHECK", "TILECHECK_COMMAND")
}


def run(*words, status=0, cwd=None, **variables):
    done = subprocess.run(
        list(map(str, words)),
        cwd=cwd,
        env=ENVIRONMENT | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == status, done.stdout[-4000:] + done.stderr[-4000:]
    return done


@pytest.fixture(scope="module")
def by_cmake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cmake")
    run("cmake", "--install", COMMAND.parent, "--prefix", folder / "installed")
    return (folder / "installed").rename(folder / "moved here")


@pytest.fixture(scope="module")
def pip_prefixes(tmp_path_factory):
    """Two venvs, made from a copy of the checkout that is then deleted."""
    if not os.environ.get("TILECHECK_TEST_PIP"):
        pytest.skip("TILECHECK_TEST_PIP is not set")
    folder = tmp_path_factory.mktemp("pip")
    source = folder / "copy/source"
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.stdout.split("\0")):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    run("git", *author, "commit", "--no-gpg-sign", "-m", "A copy", cwd=source)

    # With the same relative paths, the second build comes out of ccache.
    quick = {
        "CMAKE_ARGS": "-DCMAKE_CXX_FLAGS_RELEASE=-O0",
        "SKBUILD_BUILD_DIR": "build/wheel",
        "CCACHE_BASEDIR": folder,
        "TMPDIR": source.parent,
    }
    prefixes = {name: folder / name for name in ("wheel", "git")}
    for prefix in prefixes.values():
        run(sys.executable, "-m", "venv", prefix)
    run(folder / "wheel/bin/pip", "wheel", source, "--wheel-dir", folder / "dist", **quick)
    run(folder / "wheel/bin/pip", "install", "--no-index", *folder.glob("dist/*.whl"))
    run(folder / "git/bin/pip", "install", f"git+{source.as_uri()}", **quick)
    shutil.rmtree(source.parent)
    return prefixes


@pytest.fixture(params=["wheel", "git"])
def by_pip(request, pip_prefixes):
    return pip_prefixes[request.param]


@pytest.fixture(params=["cmake", "wheel", "git"])
def prefix(request):
    if request.param == "cmake":
        return request.getfixturevalue("by_cmake")
    return request.getfixturevalue("pip_prefixes")[request.param]


def test_check_replay_nki_and_export(prefix, tmp_path):
    def tilecheck(*words, status=0):
        return run(prefix / "bin/tilecheck", *words, status=status, cwd=tmp_path).stdout

    assert json.loads(tilecheck("check", "--seed=1", "--cases=20", "--json"))["cases"] == 20

    case = prefix / "share/tilecheck/corpus/faults/reshard-dram-stride.json"
    assert tilecheck("replay", case).startswith("pass")
    assert "wrong_value" in tilecheck("replay", case, "--fault=reshard-dram-stride", status=1)
    assert "ttnn.reshard" in tilecheck("export", case, "--to=ttnn")

    assert (prefix / "libexec/tilecheck/tilecheck-instrumented").exists()
    found = tilecheck("fuzz", "--seed=1", "--cases=500", "--fault=reshard-dram-stride", status=1)
    assert f"replay: {prefix}/bin/tilecheck replay" in found.replace("'", "")

    shutil.copy(KERNEL, tmp_path)
    traced = json.loads(tilecheck("nki", "staging.py:direct", "--arg", WEIGHTS, "--json"))
    assert traced["verdict"] == "pass"


def test_import_and_a_declared_op(by_pip, tmp_path):
    # Only this test borrows our packages. The others show that an install needs none.
    folders = [Path(each.__file__).parents[1] for each in (pytest.importorskip("torch"), pytest)]
    place = {"cwd": tmp_path, "PYTHONPATH": os.pathsep.join(map(str, folders))}
    (tmp_path / "capture.json").write_text(Capture().call("ttnn.neg", [[8, 8]], [8, 8]).text())
    words = "import", "capture.json", "--out=calls", "--python", by_pip / "bin/python"
    assert "wrote 1 case" in run(by_pip / "bin/tilecheck", *words, **place).stdout

    shutil.copy(ROOT / "docs/examples/test_running_sum.py", tmp_path)
    done = run(by_pip / "bin/python", "-m", "pytest", status=1, **place)
    assert "1 of 65 elements is wrong" in done.stdout


def test_real_kernels(prefix, tmp_path):
    python = os.environ.get("TILECHECK_METAL_PYTHON") or pytest.skip("no TILECHECK_METAL_PYTHON")
    shutil.copy(ROOT / "docs/examples/test_copy_pages.py", tmp_path)
    kernel = (ROOT / "docs/examples/copy_pages.cpp").read_text()
    (tmp_path / "copy_pages.cpp").write_text(kernel.replace("noc_async_read_barrier();", ""))
    words = ["metal", "--json", "--", python, "-m", "pytest", "-k", "one_shape"]
    done = run(prefix / "bin/tilecheck", *words, status=1, cwd=tmp_path, XDG_CACHE_HOME=tmp_path)
    assert json.loads(done.stdout)["findings"][0]["source"] == f"{tmp_path}/copy_pages.cpp:16"


def test_another_interpreter_is_offered_our_package_and_nothing_else(prefix, tmp_path):
    backend = '--backend=exec:echo "$PYTHONPATH" >offered'
    run(prefix / "bin/tilecheck", "check", backend, status=3, cwd=tmp_path, PYTHONPATH="/theirs")
    ours, theirs = (tmp_path / "offered").read_text().strip().split(":")
    assert theirs == "/theirs"
    assert Path(ours).is_relative_to(prefix)
    assert os.listdir(ours) == ["tilecheck"]


def test_the_package_finds_its_own_command(prefix, tmp_path):
    code = "from tilecheck._command import find_command; print(find_command())"
    if (prefix / "pyvenv.cfg").exists():
        found = run(prefix / "bin/python", "-c", code, cwd=tmp_path)
    else:
        package = prefix / "share/tilecheck/python"
        found = run(sys.executable, "-c", code, cwd=tmp_path, PYTHONPATH=package)
    assert found.stdout.strip() == str(prefix / "bin/tilecheck")


def test_nothing_names_the_checkout(by_cmake):
    # The fuzzers keep their debug information, for the sanitizers' stack traces.
    files = [path for path in by_cmake.rglob("*") if "libexec" not in path.parts]
    assert not [path for path in files if path.is_symlink()]
    checkout = os.fsencode(ROOT.resolve()) + b"/src"
    assert not [path for path in files if path.is_file() and checkout in path.read_bytes()]


def test_find_package(by_cmake, tmp_path):
    shutil.copy(ROOT / "docs/examples/reverse_rows.cpp", tmp_path / "my_op.cpp")
    snippet = (ROOT / "docs/kernels.md").read_text().split("```cmake\n")[1].split("```")[0]
    heading = "cmake_minimum_required(VERSION 3.25)\nproject(mine CXX)\n"
    (tmp_path / "CMakeLists.txt").write_text(heading + snippet)
    run("cmake", "-GNinja", "-Bbuild", f"-DCMAKE_PREFIX_PATH={by_cmake}", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    done = run(tmp_path / "build/my-op", "check", "--seed=1", "--cases=20", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["cases"] == 20


def test_the_fuzzers_come_along(by_cmake, tmp_path):
    if not (ROOT / "build/fuzz/tilecheck-fuzz-replies").exists():
        pytest.skip("the fuzzers are not built")
    words = ["fuzz", "--target=replies,specs", "--time=2", "--json"]
    assert json.loads(run(by_cmake / "bin/tilecheck", *words, cwd=tmp_path).stdout)["cases"] > 0


def test_without_the_fuzzers_it_says_how_to_add_them(tmp_path):
    prefix = tmp_path / "prefix"
    run("cmake", "--install", COMMAND.parent, "--component", "command", "--prefix", prefix)
    done = run(prefix / "bin/tilecheck", "fuzz", "--sanitize", status=3, cwd=tmp_path)
    assert f"--component fuzzers --prefix {prefix}" in done.stderr


def test_a_wheel_needs_only_the_c_library(by_pip):
    dynamic = run("readelf", "--dynamic", by_pip / "bin/tilecheck").stdout
    needed = [line.split("[")[1] for line in dynamic.splitlines() if "(NEEDED)" in line]
    assert needed
    assert all(name.startswith(("libc.", "libm.", "ld-")) for name in needed), needed


def test_the_command_and_the_package_have_one_version(by_pip):
    code = "from importlib.metadata import version; print('tilecheck', version('tilecheck'))"
    packaged = run(by_pip / "bin/python", "-c", code, cwd=by_pip).stdout
    assert run(by_pip / "bin/tilecheck", "--version").stdout == packaged
