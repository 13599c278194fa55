"""Write the live model as one ONNX graph, for use in other programs.

The graph cleans one hop of mono audio at the given rate, and needs only an ONNX
runtime. Writing it needs the extra `onnx`.

Example:
  wmjax export live.onnx --rate 48000
"""

from __future__ import annotations

from pathlib import Path

from absl import flags

from wmjax.cli.outputs import check_output, define_overwrite
from wmjax.errors import InputError
from wmjax.files.atomic import writing

ARGUMENTS = ("OUTPUT.onnx",)


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_integer("rate", None, "Of the audio, in Hz. Required.", flag_values=options)
    flags.DEFINE_string("params", None, "A file from `wmjax tune --method live`.", options)
    define_overwrite(options)


def run(arguments: list[str], options: flags.FlagValues) -> None:
    path = Path(arguments[0])
    if options.rate is None:
        raise flags.Error("a graph serves one sample rate; pass --rate")
    if path.suffix.lower() != ".onnx":
        raise InputError(f"{path}: the name must end in .onnx")
    check_output(path, options.overwrite)
    try:
        from wmjax.enhancer.export import to_onnx
    except ModuleNotFoundError as error:
        raise InputError("export needs the onnx extra: pip install '.[onnx]'") from error
    model = to_onnx(options.rate, options.params)
    with writing(path) as draft:
        draft.write_bytes(model)
