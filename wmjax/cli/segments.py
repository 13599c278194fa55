"""Find when there is speech in a recording or a video.

OUTPUT's suffix names its format: .csv, .TextGrid, .rttm, or .txt for Audacity's
labels. Times are in seconds. INPUT may be `-`, a pipe.

Example:
  wmjax segments interview.mp4 interview.TextGrid
"""

from __future__ import annotations

import sys
from pathlib import Path

from absl import flags

from wmjax.cli.main import complain
from wmjax.cli.outputs import check_output, define_overwrite
from wmjax.cli.rewrite import counted, progress
from wmjax.enhancer.segments import PAUSE, find_segments
from wmjax.errors import InputError
from wmjax.files.segments import check_suffix, write_segments
from wmjax.media.source import open_media

ARGUMENTS = ("INPUT", "OUTPUT")


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_float(
        "pause", PAUSE, "The shortest gap that ends a segment, in seconds.", flag_values=options
    )
    define_overwrite(options)


def run(arguments: list[str], options: flags.FlagValues) -> None:
    source, target = map(Path, arguments)
    check_suffix(target)
    check_output(target, options.overwrite, source)
    piped = arguments[0] == "-"
    if piped and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("-: is a terminal or closed, not a pipe")
    with open_media(sys.stdin.buffer if piped else source, source) as media, progress(1) as advance:
        header = media.main.header
        blocks = counted(media.blocks(media.main), header.length, advance)
        found, duration = find_segments(blocks, header.rate, header.channels, options.pause)
    write_segments(target, found, duration, (target if piped else source).stem, options.overwrite)
    for note in media.notes:
        complain(note)
