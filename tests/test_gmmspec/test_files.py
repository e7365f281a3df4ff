"""Stored files after an accident."""

import os
import re
import resource
from pathlib import Path

import numpy as np
import pytest
from support import finish, start_python

from gmmspec.files import atomic_write, load_arrays, save_arrays


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_flipped_bit_is_harmless_or_names_the_file(tmp_path, save):
    # One array is longer than a zip file's reader takes at once, so that its header comes before its checksum.
    arrays = {"format": "sample", "version": 1, "long": np.arange(900.0), "optional": np.ones((2, 2))}
    save(path := tmp_path / "sample.npz", **arrays)
    content, rng, refusals = path.read_bytes(), np.random.default_rng(0), 0
    for place in sorted({*range(len(content))[:600], *range(len(content))[-500:]}):
        damaged = bytearray(content)
        damaged[place] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        try:
            np.testing.assert_equal(load_arrays(path, "sample", 1, set()), arrays)
        except ValueError as error:
            assert str(error) == f"{path} is not a sample file, or is damaged"
            refusals += 1
    assert refusals > 500


def test_a_write_that_runs_out_of_room_names_the_file_and_keeps_the_old_one(tmp_path):
    (path := tmp_path / "model.npz").write_bytes(b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**24, limits[1]))
    try:
        with pytest.raises(OSError, match=re.escape(str(path))):
            save_arrays(path, "sample", 1, {"large": np.zeros(2**22)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no /dev/full")
def test_a_full_device_is_named():
    with pytest.raises(OSError, match=r"No space left.*/dev/full"), atomic_write("/dev/full") as file:
        file.write(b"turns")


def test_the_next_writer_clears_away_what_a_killed_one_left_and_nothing_else(tmp_path):
    code = f"""
        import time
        from gmmspec.files import atomic_write
        with atomic_write({str(tmp_path / "result")!r}):
            print(flush=True)
            time.sleep(100)
    """
    with start_python(code) as killed:
        killed.stdout.readline()
        (abandoned,) = tmp_path.iterdir()
        with start_python(code) as living:
            living.stdout.readline()
            killed.kill()
            killed.wait()
            stale, of_others = (
                tmp_path / f".{'a' * 16}.part",
                [".notes.part", f".00000000-{killed.pid}-{'b' * 16}.part"],
            )
            for name in (stale.name, *of_others):
                (tmp_path / name).touch()
            for name in (stale.name, ".notes.part"):
                os.utime(tmp_path / name, (0, 0))
            before = set(tmp_path.iterdir())
            save_arrays(tmp_path / "model.npz", "sample", 1, {})
            living.kill()
    assert before - set(tmp_path.iterdir()) == {abandoned, stale}


def test_a_killed_runs_temporary_folder_is_cleared_away(tmp_path):
    code = """
        import os, pathlib, sys
        from gmmspec.files import temporary_folder
        with temporary_folder() as folder:
            pathlib.Path(folder, "upload").touch()
            if os.environ["DIES"]:
                os._exit(0)
    """
    for dies, left in (("yes", 1), ("", 0)):
        finish(start_python(code, TMPDIR=tmp_path, DIES=dies))
        assert len(list(tmp_path.iterdir())) == left
