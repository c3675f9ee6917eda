import pytest

from simreal_ros.sysid.fit import fit_twin
from support.twins import as_source, excitation, record, weak_arm


@pytest.fixture(scope="package")
def episode():
    """Twenty seconds of an arm that is far from the default twin."""
    return record(weak_arm(), excitation(20))


@pytest.fixture(scope="package")
def source(tmp_path_factory, episode):
    return as_source(tmp_path_factory.mktemp("weak") / "weak.csv", episode)


@pytest.fixture(scope="package")
def other_motions(tmp_path_factory):
    """The same arm, at another command rate."""
    episode = record(weak_arm(), excitation(15, seed=1, rate=30), rate=30)
    return as_source(tmp_path_factory.mktemp("other") / "other.csv", episode)


@pytest.fixture(scope="package")
def fitted(source):
    return fit_twin(source)
