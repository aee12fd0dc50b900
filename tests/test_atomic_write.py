import errno
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from ppl_models.atomic_write import write_atomically, write_together

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and signals")


def read_files(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


@pytest.fixture
def previous_files(tmp_path):
    for name in ("a", "b", "c", "d"):
        (tmp_path / name).write_text(f"old {name}")
    return read_files(tmp_path)


def replace_files(directory):
    """Add `e`, replace `a` and `b` in place, remove and rewrite `c`, and remove `d`."""
    write_together(
        {directory / name: b"new" for name in "eabc"}, [directory / "c", directory / "d"]
    )


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o664])
@pytest.mark.usefixtures("previous_files")
def test_write_together_preserves_mode(tmp_path, mode):
    for name in "ac":
        (tmp_path / name).chmod(mode)
    default_mode = (tmp_path / "b").stat().st_mode
    replace_files(tmp_path)
    assert read_files(tmp_path) == dict.fromkeys("abce", "new")
    assert [stat.S_IMODE((tmp_path / name).stat().st_mode) for name in "ac"] == [mode, mode]
    assert (tmp_path / "e").stat().st_mode == default_mode


@posix_only
def test_replacement_of_private_file_is_private_while_written(tmp_path):
    modes = []
    (tmp_path / "a").touch(0o600)
    write_atomically(tmp_path / "a", lambda path: modes.append(stat.S_IMODE(path.stat().st_mode)))
    assert modes == [0o600]


@pytest.mark.parametrize("name", "bcd")
def test_write_together_rejects_read_only_file(tmp_path, previous_files, name):
    (tmp_path / name).chmod(0o444)
    with pytest.raises(PermissionError, match="read-only") as raised:
        replace_files(tmp_path)
    assert raised.value.filename == str(tmp_path / name)
    assert read_files(tmp_path) == previous_files


@pytest.mark.parametrize("name", "abcde")
def test_write_together_rolls_back_on_locked_file(tmp_path, previous_files, monkeypatch, name):
    def replace_unless_locked(source, target, replace=os.replace):
        if name in (Path(source).name, Path(target).name):
            raise PermissionError(errno.EACCES, "In use")
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_unless_locked)
    with pytest.raises(PermissionError) as raised:
        replace_files(tmp_path)
    assert raised.value.filename == str(tmp_path / name)
    assert read_files(tmp_path) == previous_files


@pytest.mark.usefixtures("previous_files")
def test_interrupt_during_renames_is_raised_after_all_of_them(tmp_path, monkeypatch):
    def replace_and_interrupt(source, target, replace=os.replace):
        replace(source, target)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(os, "replace", replace_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        replace_files(tmp_path)
    assert read_files(tmp_path) == dict.fromkeys("abce", "new")
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@posix_only
def test_kill_during_write_keeps_previous_files(tmp_path, previous_files):
    script = """
import os, pathlib, signal
from ppl_models.atomic_write import write_together
def write_and_kill(path):
    path.write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)
write_together({pathlib.Path("a"): b"new", pathlib.Path("b"): write_and_kill}, [pathlib.Path("c")])
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -9
    assert {path.name: path.read_text() for path in tmp_path.glob("[!.]*")} == previous_files
