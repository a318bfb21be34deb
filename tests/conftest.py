import pytest
from hypothesis import settings

import matinee
from matinee.cli import main
from tests import worlds

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    return matinee.read(worlds.clubs(), items=worlds.films(), users=worlds.members())


@pytest.fixture(scope="session")
def auto(data):
    return matinee.train(data)


@pytest.fixture
def cli(capsys):
    """Runs a command line, checks its exit status, and returns what it printed."""

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert exit.value.code == status, printed.err
        return printed

    return run
