from pathlib import Path

from reame.config.home import home, private_directory


def test_home_follows_the_variable_and_is_not_created(reame_home):
    assert home() == reame_home
    assert not reame_home.exists()


def test_an_empty_variable_means_the_default(monkeypatch):
    monkeypatch.setenv("REAME_HOME", "")
    assert home() == Path.home() / ".reame"


def test_new_folders_are_private_and_existing_ones_left_alone(tmp_path):
    tmp_path.chmod(0o755)
    inner = private_directory(tmp_path / "a" / "b")
    assert private_directory(inner) == tmp_path / "a" / "b"
    assert [path.stat().st_mode & 0o777 for path in (tmp_path, inner.parent, inner)] == [0o755, 0o700, 0o700]
