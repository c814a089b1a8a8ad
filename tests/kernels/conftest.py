import pytest

import kbench


@pytest.fixture
def assert_right():
    """A function that verifies a target on each of some shapes."""

    def verify(target, shapes, **options):
        runs = kbench.check(target, shapes=shapes, **options)
        assert [(run.shape, run.status, run.message) for run in runs if not (run.ok and run.verified)] == []
        assert len(runs) == len(shapes)

    return verify
