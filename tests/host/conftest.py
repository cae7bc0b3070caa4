import pytest


@pytest.fixture
def root_with(tmp_path):
    """A function from the names and texts of files to the root of a system that has them."""

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return tmp_path

    return write
