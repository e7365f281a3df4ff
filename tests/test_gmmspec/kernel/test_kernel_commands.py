"""The example of an own kernel, run as a program and through the `gmmspec` command."""

import shutil

from support import EXAMPLES, assert_refused, command, finish, start_python


def test_the_example_tunes_once_from_any_folder(tmp_path):
    code = f"import os, runpy; os.chdir({str(tmp_path)!r}); runpy.run_path({str(EXAMPLES / 'own_kernel.py')!r}, run_name='__main__')"
    first, errors = finish(start_python(code, GMMSPEC_CACHE_DIR=tmp_path))
    stored = (tmp_path / "tuning.sqlite").read_bytes()
    second, more_errors = finish(start_python(code, GMMSPEC_CACHE_DIR=tmp_path, GMMSPEC_NO_COMPILE=1))
    assert errors == more_errors == ""
    assert "times faster than NumPy" in first
    assert "left out" not in first
    assert second == first.replace("checked and timed just now", "from the tuning database") != first
    assert (tmp_path / "tuning.sqlite").read_bytes() == stored
    assert len((EXAMPLES / "own_kernel.py").read_text().splitlines()) <= 60


def test_the_command_tunes_and_explains_a_kernel_in_a_file(database):
    request = ["--kernel", EXAMPLES / "own_kernel.py", "-M", 4, "-D", 3, "-N", 1000]
    winner = command("gmmspec", "autotune", *request).stdout.splitlines()[-1].split()[5]
    explained = command("gmmspec", "info", *request).stdout
    assert f"variant   openmp {winner}\n" in explained
    assert "measured on this device, at this key" in explained
    request[1] = f"{request[1]}:manhattan"
    assert f"TILE = {winner.partition('-')[2]} " in command("gmmspec", "info", *request, "--source").stdout


def test_the_command_names_what_is_wrong_with_a_kernel_that_is_asked_for(database, tmp_path):
    (tmp_path / "empty.py").touch()
    for arguments, cause in [
        (["--kernel", "nonesuch"], "there is no kernel nonesuch"),
        (["--kernel", tmp_path / "absent.py"], "No such file"),
        (["--kernel", tmp_path / "empty.py"], "declares no kernel"),
        (["--kernel", f"{EXAMPLES}/own_kernel.py:other"], "after a colon: manhattan"),
        (["--kernel", "viterbi", "-M", 3], "give all of -M and -N"),
        (["--kernel", "viterbi", "--backend", "cuda"], "no template for the backend cuda"),
    ]:
        assert_refused(command("gmmspec", "autotune", *arguments), cause)


def test_the_command_holds_only_our_own_templates_to_the_size_limits(database, tmp_path):
    text = (
        (EXAMPLES / "own_kernel.py").read_text().replace("example=example,", "example=example, tested=True,")
    )
    (tmp_path / "own.py").write_text(text)
    shutil.copy(EXAMPLES / "own_kernel.c.j2", tmp_path)
    sizes = ["-M", 2**21, "-D", 2**16, "-N", 10]
    assert "variant   openmp" in command("gmmspec", "info", "--kernel", tmp_path / "own.py", *sizes).stdout
    assert_refused(command("gmmspec", "info", *sizes), "components must be a whole number from 1")
