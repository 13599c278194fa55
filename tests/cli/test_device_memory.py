"""The commands take a device's memory as they need it, and say what to do when it runs out."""

import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from absl import flags

from wmjax.cli.main import COMMANDS, guarded, main


def allocate(*_):
    jnp.zeros(2**50).block_until_ready()


def allocate_while_running(*_):
    """Only the temporaries are too large, and XLA reports that with another status."""
    jax.jit(lambda x: jnp.fft.rfft(jnp.ones((2**24, 2**24)) * x).sum())(2.0).block_until_ready()


@pytest.mark.parametrize(
    ("name", "words", "named"),
    [
        *((name, [], []) for name in COMMANDS),
        ("tune", ["--method=learned"], ["batch", "set"]),
        ("tune", ["--method=learned", "--params=shipped"], ["batch"]),
        ("tune", ["--method=wide", "--corpus=large"], ["corpus"]),
        ("enhance", ["--method=learned"], []),
        ("enhance", ["--method=wide", "--corpus=large"], ["corpus"]),
    ],
)
def test_running_out_gives_one_line_with_the_commands_own_setting(
    monkeypatch, capsys, name, words, named
):
    command = import_module(f"wmjax.cli.{name}")
    monkeypatch.setattr(command, "run", allocate)
    command.define(options := flags.FlagValues())
    assert main([name, *command.ARGUMENTS, *words]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("wmjax: out of device memory; ")
    assert re.findall(r"--([\w-]+)", line) == named
    assert set(named) <= set(options)


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_running_out_within_a_program_is_recognised(monkeypatch, capsys, platform):
    monkeypatch.setattr(jax, "default_backend", lambda: platform)
    assert guarded(allocate_while_running) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "out of device memory" in line
    assert ("JAX_PLATFORMS=cpu" in line) == (platform != "cpu")


def test_other_failures_keep_their_traceback():
    def fail():
        raise jax.errors.JaxRuntimeError("INTERNAL: something else")

    with pytest.raises(RuntimeError, match="something else"):
        guarded(fail)


@pytest.mark.parametrize(("given", "expected"), [(None, "false"), ("true", "true")])
def test_preallocation_is_off_before_jax_loads_unless_asked_for(given, expected):
    name = "XLA_PYTHON_CLIENT_PREALLOCATE"
    script = f"""
import os, sys

def watch(event, arguments):
    if event == "import" and arguments[0] == "jax":
        print(os.environ.get("{name}"), flush=True)
        os._exit(0)

sys.addaudithook(watch)
sys.argv = ["wmjax", "enhance", "a.wav", "b.wav"]
from wmjax.cli.main import main
main()
"""
    environment = {key: value for key, value in os.environ.items() if key != name}
    printed = subprocess.check_output(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[2],
        env=environment | ({name: given} if given else {}),
        text=True,
    )
    assert printed.strip() == expected
