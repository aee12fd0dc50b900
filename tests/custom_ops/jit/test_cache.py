"""The cache of machine code: its keys, damaged entries, and unusable directories."""

import importlib.util
import os
import subprocess
import sys
import uuid

import pytensor
import pytest
from numba import types

from custom_ops.jit import cache, native, simd

KERNEL_SOURCE = """
from custom_ops.jit.native import jit_kernel

@jit_kernel
def multiply(x):
    return {factor} * x
"""


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    directory = tmp_path / "numba"
    directory.mkdir()
    monkeypatch.setattr("pytensor.link.numba.cache.NUMBA_CACHE_PATH", directory)
    monkeypatch.setattr(cache, "NUMBA_CACHE_PATH", directory)
    return directory


@pytest.fixture
def kernel_path(tmp_path):
    path = tmp_path / "kernel.py"
    path.write_text(KERNEL_SOURCE.format(factor=2))
    return path


def import_file(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def simulate_new_process(monkeypatch, path):
    monkeypatch.setattr(cache, "_PROCESS_TOKEN", uuid.uuid4().hex)
    monkeypatch.setitem(cache._HASHES_AT_IMPORT, path, cache._hash_file(path))


def compile_module(module):
    return native.compile_entry_point(module.multiply, native.compute_fingerprint(module))


def test_get_source_hash_is_the_same_in_every_process(monkeypatch):
    modules = simd, importlib.import_module("ppl_models.errors")
    hashes = list(map(cache.get_source_hash, modules))
    monkeypatch.setattr(cache, "_PROCESS_TOKEN", "another process")
    assert list(map(cache.get_source_hash, modules)) == hashes
    assert hashes[0] != hashes[1]


def test_upgrade_after_import_does_not_cache_old_code_under_new_key(kernel_path, monkeypatch):
    simulate_new_process(monkeypatch, kernel_path)
    old_module = import_file(kernel_path)
    kernel_path.write_text(KERNEL_SOURCE.format(factor=30))
    assert compile_module(old_module)(1.0) == 2
    simulate_new_process(monkeypatch, kernel_path)
    assert compile_module(import_file(kernel_path))(1.0) == 30


def test_upgrade_before_lazy_import_does_not_load_old_code(kernel_path, monkeypatch):
    simulate_new_process(monkeypatch, kernel_path)
    assert compile_module(import_file(kernel_path))(1.0) == 2
    kernel_path.write_text(KERNEL_SOURCE.format(factor=30))
    assert compile_module(import_file(kernel_path))(1.0) == 30


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("remaining_share", [0, 0.5])
def test_truncated_entry_is_recompiled(kernel_path, cache_directory, suffix, remaining_share):
    module = import_file(kernel_path)
    compile_module(module)(1.0)
    (path,) = cache_directory.glob(f"*.{suffix}")
    os.truncate(path, int(remaining_share * path.stat().st_size))
    for expected_hits in (0, 1):
        entry_point = compile_module(module)
        assert entry_point(1.0) == 2
        assert entry_point.stats.cache_hits.total() == expected_hits


def test_disabled_cache_compiles_without_writing(kernel_path, cache_directory):
    module = import_file(kernel_path)
    with pytensor.config.change_flags(numba__cache=False):
        assert compile_module(module)(1.0) == 2
        callback = native.compile_callback(module.multiply, types.float64(types.float64), "key")
    assert callback.ctypes(1.0) == 2
    assert not list(cache_directory.iterdir())


def test_unwritable_cache_directory_compiles(kernel_path, cache_directory):
    cache_directory.rmdir()  # root can write whatever the permissions are
    assert compile_module(import_file(kernel_path))(1.0) == 2


def test_unwritable_home_uses_temporary_cache_directory(kernel_path, tmp_path):
    script = """
from custom_ops.jit.native import compile_entry_point
import kernel
print(compile_entry_point(kernel.multiply, "key")(1.0))
"""
    # A home that is a regular file is unwritable for root too.
    environment = os.environ | {"HOME": str(kernel_path), "PYTENSOR_FLAGS": "", "TMPDIR": "."}
    command = [sys.executable, "-c", script]
    assert subprocess.check_output(command, env=environment, cwd=tmp_path, text=True) == "2.0\n"
    assert not list(tmp_path.glob("pytensor-*"))
