"""A text file reads the same in every encoding that is promised, and a bad one is named."""

import pytest

from runkeel import RunkeelError
from runkeel.textfiles import read_text

TEXT = "- name: café 🙂\r\n  input: 日本\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("byte_order_mark", ["", "\ufeff"], ids=["no mark", "mark"])
def test_each_unicode_encoding_is_read(tmp_path, encoding, byte_order_mark):
    path = tmp_path / "file"
    path.write_bytes((byte_order_mark + TEXT).encode(encoding))
    assert read_text(path, 1024) == TEXT


def test_another_encoding_is_refused_with_its_line(tmp_path):
    path = tmp_path / "file"
    path.write_bytes("one\ncafé\n".encode("cp1252"))
    with pytest.raises(RunkeelError, match="file, line 2: not UTF-8; save it as UTF-8"):
        read_text(path, 1024)
