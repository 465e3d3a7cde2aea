import os

import pytest

from tempo import InputError
from tempo.files import check_writable, read_text, write_csv, write_text


def test_text_in_another_encoding_is_refused_at_its_line(tmp_path):
    (tmp_path / "old.csv").write_bytes("hours\n3\nGröße\n".encode("cp1252"))
    with pytest.raises(InputError, match=r"old\.csv:3: .*CSV UTF-8"):
        read_text(tmp_path / "old.csv", 100)


def test_a_replaced_file_keeps_its_links_and_stays_private(tmp_path):
    file, link = tmp_path / ("long" * 60), tmp_path / "link"
    file.touch(0o600)
    link.symlink_to(file)
    write_text(link, "new")
    assert (link.is_symlink(), file.read_text(), file.stat().st_mode & 0o777) == (True, "new", 0o600)


@pytest.mark.parametrize("write", [check_writable, lambda path: write_text(path, "new")])
def test_only_a_plain_file_is_replaced(tmp_path, write):
    with pytest.raises(InputError, match="directory"):
        write(tmp_path)


def test_a_pipe_is_written_through(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as end:
        check_writable(pipe)
        write_csv(pipe, [["a", 1]])
        assert (end.read(), pipe.is_fifo()) == (b"a,1\r\n", True)


def test_standard_output_keeps_its_order_when_it_goes_to_a_file(capfd):
    print("before")
    write_text("/dev/stdout", "written\n")
    print("after")
    assert capfd.readouterr().out == "before\nwritten\nafter\n"
