"""The process groups, each started once for all these tests."""

import pytest
from support import libraries
from support.ranks import World


@pytest.fixture(scope="package")
def started():
    worlds = {}
    yield worlds
    for world in worlds.values():
        world.close()


@pytest.fixture
def world(request, started, tmp_path_factory):
    libraries.load(request.param[-1])
    if request.param not in started:
        started[request.param] = World(*request.param, tmp_path_factory.mktemp("ranks") / "store")
    return started[request.param]
