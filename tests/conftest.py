import sys

import pytest
from guest import SHARED_FIXTURES, SOURCE

sys.path.append(str(SOURCE / "bench"))


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the slow cases")


def pytest_configure(config):
    config.addinivalue_line("markers", "full: runs only with --full")


def start_order(item):
    """Long tests start first, so that the workers end together on the short ones of tests/host."""
    return item.path.parent.name != "vm", *(not item.get_closest_marker(name) for name in ("xdist_group", "full"))


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]
    for item in items:
        for name in SHARED_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(name))
    items.sort(key=start_order)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
