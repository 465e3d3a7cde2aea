import os

import pytest

from tempo import InputError
from tempo.files import check_writable, read_text, write_text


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
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="pipe or a device"):
        write(tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()
