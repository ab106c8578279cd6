"""`cmake --install`, find_package(shapeproof) and the Debian package, from the existing build."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.built import ROOT
from tests.support.manual import blocks

# Whoever works without root has a compiler and packages in a folder of their own.
TOOLCHAIN = r"^(CMAKE_(?:C|CXX|EXE_LINKER)_(?:COMPILER|FLAGS)|DLPACK_INCLUDE_DIR):\w+=(.+)$"


def run(*words, cwd=None):
    result = subprocess.run(
        list(map(str, words)), capture_output=True, text=True, timeout=300, cwd=cwd
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def configure(source, build, prefix, folder):
    cache = (build / "CMakeCache.txt").read_text()
    options = [f"-D{name}={value}" for name, value in re.findall(TOOLCHAIN, cache, re.MULTILINE)]
    run("cmake", source, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", *options, cwd=folder)


@pytest.fixture(scope="module")
def build(shapeproof):
    folder = shapeproof.path.parents[1]
    if not (folder / "cmake_install.cmake").is_file():
        pytest.skip("SHAPEPROOF_BIN is not in a build folder")
    return folder


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    """An installed tree, which has been moved since."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_the_installed_program_finds_its_own_z3(prefix, bert):
    assert "refuted" in subprocess.getoutput(f"'{prefix}/bin/shapeproof' check '{bert}'")
    for binary in (prefix / "bin/shapeproof", *prefix.glob("lib*/**/libshapeproof.so")):
        z3 = Path(re.search(r"libz3\S* => (.+) \(", run("ldd", binary))[1]).resolve()
        assert z3.is_relative_to(prefix) or z3.is_relative_to("/usr")


def test_an_outside_project_builds_against_the_installed_tree(build, prefix, tmp_path):
    source = shutil.copytree(ROOT / "examples", tmp_path / "source")
    configure(source, build, prefix, tmp_path)
    run("cmake", "--build", tmp_path, "--target", "build_graph", "check_tokens")
    assert "with the assumptions: proved" in run(tmp_path / "build_graph")


def test_the_cpp_in_the_manual_builds_and_runs(shapeproof, build, prefix, examples, tmp_path):
    pages = "cpp.md", "adding-an-operator.md", "guards.md"
    snippets = [code for page in pages for code in blocks(ROOT / "docs" / page, "cpp")]
    frame = Path(__file__).with_name("manual_frame.cc.in").read_text().split("@SNIPPET@")
    # The frame has them in the manual's order, but for a kernel, which must come before its use.
    snippets.insert(1, snippets.pop(6))
    source = "".join(a + b for a, b in zip(frame, [*snippets, ""], strict=True))
    (tmp_path / "app.cc").write_text(source)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(app CXX)\nadd_executable(app app.cc)\n"
        + blocks(ROOT / "docs/cpp.md", "cmake")[0]
        + "target_link_libraries(app PRIVATE shapeproof::guard)"
    )
    configure(".", build, prefix, tmp_path)
    run("cmake", "--build", tmp_path)
    model = shutil.copy(examples / "tiny_bert.onnx", tmp_path)
    shapeproof("contract", model, "--output", tmp_path / "tiny_bert.json")
    printed = run(tmp_path / "app", cwd=tmp_path)
    assert "fails  at batch = 1, seq = 65" in printed
    assert printed.endswith("sums: 1 3\nindex_in_bounds: 1\ngathered: 2 x 2\n")
    assert shapeproof("check", tmp_path / "model.onnx").stdout.startswith("proved")


def test_the_library_exports_only_the_public_api(prefix):
    [library] = prefix.glob("lib*/**/libshapeproof.so")
    lines = run("nm", "--dynamic", "--defined-only", "--demangle", library).splitlines()
    others = [line for line in lines if not re.search(r"shapeproof::(api|guard)::", line)]
    assert len(lines) > 100 and others == []
    assert [line for line in lines if re.search(r"::Access::|::State::", line)] == []


def test_what_is_compiled_in_or_carried_comes_with_its_licence(prefix):
    folder = prefix / "share/doc/shapeproof/licenses"
    missing = (folder / "MISSING.txt").read_text() if (folder / "MISSING.txt").exists() else ""
    if Path("/usr/share/doc/libz3-4").exists():
        assert "Microsoft Corporation" in (folder / "z3.txt").read_text()
    else:
        assert "z3" in missing.split() or (folder / "z3.txt").exists()
    assert (folder / "libcli11-dev.txt").exists() or "libcli11-dev" in missing


def test_public_headers_include_nothing_private(prefix):
    headers = list(prefix.glob("include/shapeproof/*"))
    assert len(headers) == len(list(ROOT.glob("include/shapeproof/*")))
    for header in headers:
        for name in re.findall(r"#include (\S+)", header.read_text()):
            assert re.fullmatch(r"<(shapeproof/|dlpack/)?[\w.]+>", name), header


@pytest.mark.skipif(
    not all(map(shutil.which, ("dpkg-shlibdeps", "file"))) or (ROOT / ".deps/conda").exists(),
    reason="it needs dpkg-dev and file, and libraries that dpkg has installed",
)
def test_the_debian_package_holds_it_all_and_names_what_it_needs(build, tmp_path):
    run("cpack", "-B", tmp_path, "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=none", cwd=build)
    [package] = tmp_path.glob("shapeproof_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("libabsl", "libzip", "libdlpack-dev"))
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    usr = tmp_path / "root/usr"
    assert run(usr / "bin/shapeproof", "--version").startswith("shapeproof ")
    for name in (
        "shapeproofConfig.cmake",
        "libshapeproof_guard.so.1",
        "builder.hpp",
        "libcli11-dev.txt",
    ):
        assert list(usr.rglob(name)), name
