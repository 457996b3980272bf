import os
import subprocess
import sys

import pytest

from d2t_jax.errors import UserError
from d2t_jax.outputs.output_file import open_output


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    return write


def opened(path, overwrite=False):
    return open_output(str(path), "-", overwrite)


def test_a_second_command_cannot_share_an_output(tmp_path):
    path = tmp_path / "out.txt"
    with opened(path) as first:
        first.write_lines(["first"])
        with pytest.raises(UserError, match="Another command is writing"), opened(path, True):
            pytest.fail("Both hold the file.")
    assert (path.read_text(), os.listdir(tmp_path)) == ("first\n", ["out.txt"])


def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path):
    path = tmp_path / "out.txt"

    def lines():
        path.write_text("theirs")
        yield "ours"

    with pytest.raises(UserError, match=r"exists.*out\.txt\.partial"), opened(path) as output:
        output.write_lines(lines())
    assert (path.read_text(), (tmp_path / "out.txt.partial").read_text()) == ("theirs", "ours\n")


@pytest.mark.parametrize("name", ["a_file/out.txt", f"{'x' * 250}.txt"], ids=["folder", "name"])
def test_an_unwritable_output_is_refused_before_any_work(tmp_path, write, name):
    write("a_file", "")
    with pytest.raises(UserError, match="Cannot write"), opened(tmp_path / name):
        pytest.fail("The work has begun.")


def test_a_command_that_fails_before_its_first_text_changes_nothing(tmp_path, write):
    earlier = write("a.txt.partial", "kept\n")
    for name in ("a.txt", "b.txt"):
        with pytest.raises(UserError, match=r"^No model\.$"), opened(tmp_path / name):
            raise UserError("No model.")
    assert (earlier.read_text(), os.listdir(tmp_path)) == ("kept\n", [earlier.name])


@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_overwriting_keeps_the_mode_and_the_link(tmp_path, write, mode):
    (path := write("real/out.txt", "old\n")).chmod(mode)
    (link := tmp_path / "link.txt").symlink_to(path)
    with opened(link, overwrite=True) as output:
        output.write_lines(["new"])
    assert link.is_symlink()
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new\n", mode)


@pytest.mark.parametrize(("limit", "kept"), [(20_000, 500), (100, 0)])
def test_a_full_disk_gives_one_message_and_keeps_what_fits(tmp_path, write, limit, kept):
    write("a.csv", "item,n\n" + "Mug,1\n" * 500)
    program = f"""
import openpyxl, resource
from d2t_jax.data.readers import FileOptions, InputFile
from d2t_jax.outputs.output_file import UserError, open_output
from d2t_jax.outputs.tables import TableWriter
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
try:
    with open_output("b.xlsx", "a.csv", False) as output:
        writer = TableWriter(output, source := InputFile("a.csv", FileOptions()))
        writer.write(((record, ["A mug."]) for record in source.entries()), lambda _: ["text"])
except UserError as error:
    print(error)
"""
    result = subprocess.run(
        [sys.executable, "-Bc", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert (result.stderr, result.stdout.count("\n")) == ("", 1)
    assert ("500 texts so far" in result.stdout) == bool(kept)
    assert not (tmp_path / "b.xlsx").exists()
    if kept:
        assert (tmp_path / "b.xlsx.partial").read_text().count("A mug.") == kept
