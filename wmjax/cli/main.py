"""Remove noise from speech, without training on recorded noise.

Example:
  wmjax enhance noisy.wav clean.wav
"""

from __future__ import annotations

import atexit
import gc
import io
import os
import signal
import sys
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from types import ModuleType

from absl import flags

from wmjax import __version__
from wmjax.cli.memory import explaining_memory
from wmjax.errors import InputError
from wmjax.files.cache import cache_compilations, heal_cache

# Each is a module of this package, imported only when it runs, since that may load JAX.
COMMANDS = {
    "demo": "Enhance the bundled example, and draw it before and after.",
    "enhance": "Remove noise from a recording or a video, or from a folder of them.",
    "live": "Remove noise from raw PCM as it arrives, from stdin to stdout.",
    "export": "Write the live model as one ONNX graph, for use in other programs.",
    "evaluate": "Score one or more systems against clean speech.",
    "suite": "Mix a suite of test recordings from speech, noises and rooms.",
    "corpus": "Build a corpus from clean speech.",
    "mask": "Find where the speech is, in time and frequency.",
    "segments": "Write when there is speech, as CSV, TextGrid, RTTM or labels.",
    "match": "Show what wide matching found, as a table, as sound or as a page.",
    "tune": "Fit a method's parameters on clean speech and generated noise.",
}
# A live filter is meant to end so, even while it is starting.
_ENDINGS = {"live": (KeyboardInterrupt, BrokenPipeError, ConnectionResetError)}
_HELP = {"-h", "-help", "--help"}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    status: int | None = None
    if argv is None:
        _own_the_process(lambda: status)
    words = sys.argv[1:] if argv is None else argv
    status = guarded(lambda: _dispatch(words))
    return status


def guarded(action: Callable[[], None]) -> int:
    """Run `action`, turning what is the user's to mend into one line and an exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file's name need not be valid text.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with explaining_memory({}):
            action()
    except (InputError, OSError) as error:
        complain(error)
        return 1
    except flags.Error as error:
        complain(f"{error} (see --help)")
        return 2
    except MemoryError:
        complain("out of memory")
        return 1
    except KeyboardInterrupt:
        complain("interrupted")
        return 130
    return 0


def complain(message: object) -> None:
    print("wmjax:", *str(message).splitlines(), file=sys.stderr)


def wants_help(words: Sequence[str]) -> bool:
    return not _HELP.isdisjoint(words)


def flags_help(options: flags.FlagValues) -> str:
    """List the flags with their defaults."""
    lines = ["Options:"]
    for name in options:
        flag = options[name]
        default = f" Default: {flag.default_as_str}." if flag.default else ""
        text = textwrap.fill(f"{flag.help}{default}", 80, break_on_hyphens=False)
        lines += [f"  --{name}", textwrap.indent(text, " " * 6)]
    return "\n".join(lines) if len(lines) > 1 else ""


def cpu_devices() -> str:
    """The cores that training treats as devices, which share each batch. The default batch is 4."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return str(min(cores, 4))


def _own_the_process(status: Callable[[], int | None]) -> None:
    # JAX would otherwise take three quarters of a GPU's memory at once.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if sys.argv[1:2] == ["tune"]:
        os.environ.setdefault("JAX_NUM_CPU_DEVICES", cpu_devices())
    # Ended like Ctrl-C, a command removes the files that it has begun.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Importing and tracing JAX makes many lasting objects. Searching them for cycles on the way,
    # and freeing them at exit, takes a quarter of a short run.
    gc.set_threshold(500_000)
    heal_cache()

    @atexit.register  # The first to be registered runs last.
    def leave() -> None:
        if (code := status()) is not None:
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(code)


def _dispatch(words: Sequence[str]) -> None:
    if not words or words[0] in _HELP:
        print(_overview())
    elif words[0] == "--version":
        print("wmjax", __version__)
    elif words[0] in COMMANDS:
        with suppress(*_ENDINGS.get(words[0], ())):
            _run(words[0], import_module(f"wmjax.cli.{words[0]}"), words[1:])
    else:
        raise flags.Error(f"no command is called {words[0]!r}; choose from {', '.join(COMMANDS)}")


def _run(name: str, command: ModuleType, words: Sequence[str]) -> None:
    options = flags.FlagValues()
    command.define(options)
    usage = f"wmjax {name} {' '.join(command.ARGUMENTS)}"
    if wants_help(words):
        print(f"Usage: {usage}\n\n{command.__doc__}\n{flags_help(options)}".rstrip())
        if hasattr(command, "epilogue"):
            print(command.epilogue())
        return
    arguments = options([name, *words])[1:]
    required = [argument for argument in command.ARGUMENTS if not argument.startswith("[")]
    most = len(arguments) if usage.endswith("...") else len(command.ARGUMENTS)
    if not len(required) <= len(arguments) <= most:
        raise flags.Error(f"expected `{usage}`")
    cache_compilations()
    with explaining_memory(options.flag_values_dict()):
        command.run(arguments, options)


def _overview() -> str:
    lines = ["Usage: wmjax COMMAND ...", "", f"{__doc__}", "Commands:"]
    lines += [f"  {name:<10}{summary}" for name, summary in COMMANDS.items()]
    return "\n".join([*lines, "", "`wmjax COMMAND --help` lists a command's options."])
