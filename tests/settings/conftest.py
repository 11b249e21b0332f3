import pytest

from midturn.settings.home import Home


@pytest.fixture
def home(tmp_path):
    return Home.at(tmp_path / "my höme")


@pytest.fixture
def repo(tmp_path):
    for folder in (".git", "src/deep"):
        (tmp_path / "my repö" / folder).mkdir(parents=True)
    return tmp_path / "my repö"


@pytest.fixture
def put():
    def put(path, content):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return put
