import pytest


@pytest.fixture(autouse=True)
def offline(tmp_path_factory, monkeypatch):
    """Keep unpacked files out of the user's cache, and every download off the network."""

    def refuse(url, *_):
        raise ConnectionError(url)

    monkeypatch.setenv("WAST_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setattr("pooch.retrieve", refuse)
