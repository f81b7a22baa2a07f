import subprocess
import sys
from pathlib import Path

import pytest

import opgrad as og


@pytest.fixture
def program():
    return og.Program()


@pytest.fixture
def root():
    return Path(__file__).resolve().parents[2]


@pytest.fixture
def python():
    """Runs another interpreter, in which no test has registered anything. Returns its output."""

    def run(*arguments, **options):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
