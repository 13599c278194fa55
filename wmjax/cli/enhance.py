"""Remove noise from a recording or a video, or from a folder of them.

A folder keeps its tree. Outputs that are up to date are passed over, so the same
command continues a run that was interrupted. `-` is a pipe.

Example:
  wmjax enhance noisy.wav clean.wav --plot
  wmjax enhance recordings/ cleaned/ --strength 0.9
  wmjax enhance meeting.wav mine.wav --voice me.wav
  wmjax enhance episode.mkv clean.mkv --tracks 1 --keep 0-12.5,1830-
  ffmpeg -i talk.mkv -f wav - | wmjax enhance - - > clean.wav
"""

from __future__ import annotations

import functools
import os
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from wmjax.cli.choices import parse_keep, parse_tracks
from wmjax.cli.folder import enhance_folder
from wmjax.cli.ledger import fingerprint
from wmjax.cli.main import complain
from wmjax.cli.outputs import check_output, define_overwrite
from wmjax.cli.rewrite import WORKERS, Rewriter, draw, progress
from wmjax.cli.voices import Voices
from wmjax.enhancer import Enhancer
from wmjax.enhancer.choice import choose_method
from wmjax.errors import InputError
from wmjax.files.figures import SHOWN_SECONDS
from wmjax.media.plan import plan_output
from wmjax.media.source import open_media
from wmjax.methods.table import ALL_NAMES, DEFAULT, find_method

ARGUMENTS = ("INPUT", "OUTPUT")
_PIPE = "-"


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "method",
        None,
        f"A name below, or module:NAME for your own. Default: that of --params, or else {DEFAULT}.",
        options,
    )
    flags.DEFINE_string(
        "corpus", None, "A file from `wmjax corpus`, for the methods that match speech.", options
    )
    flags.DEFINE_string("params", None, "A file from `wmjax tune`.", options)
    flags.DEFINE_string(
        "voice", None, "Keep only this talker: a recording, or a folder paired by name.", options
    )
    flags.DEFINE_float(
        "strength", 1, "From 0, the untouched input, to 1, full suppression.", flag_values=options
    )
    flags.DEFINE_string(
        "tracks",
        None,
        "The audio tracks to enhance, as in 1,3. Default: those with speech.",
        options,
    )
    flags.DEFINE_string(
        "keep", None, "Seconds to leave as they are, as in 0-12.5,1830-; or a label file.", options
    )
    flags.DEFINE_bool(
        "plot", False, f"Draw the first {SHOWN_SECONDS} s in a PNG beside each output.", options
    )
    define_overwrite(options)


def epilogue() -> str:
    lines = (f"  {name:<13}{find_method(name).summary}" for name in ALL_NAMES)
    return "\n".join(["", "Methods:", *lines])


def run(arguments: list[str], options: flags.FlagValues) -> None:
    source, target = arguments
    find_method(options.method)
    if options.voice in ("", _PIPE):
        raise flags.Error("--voice needs a file or a folder")
    if options.voice and (samples := Path(options.voice)).is_dir():
        if source == _PIPE:
            raise InputError(f"{samples}: is a folder, and a pipe has no name; name one sample")
        holders = Path(source), Path(source).parent if Path(source).is_file() else Path(target)
        if samples.resolve() in map(Path.resolve, holders):
            raise InputError(f"{samples}: holds inputs or outputs; give the samples their own")
    if not 0 <= options.strength <= 1:
        raise flags.Error(f"--strength must lie between 0 and 1, not {options.strength}")
    if source == _PIPE or not Path(source).is_dir():
        _enhance_one(source, target, options)
    elif target == _PIPE:
        raise InputError(f"{source}: is a folder, which cannot go into a pipe")
    else:
        rewriter = _rewriter(options)
        recipe = _recipe(rewriter, options)
        enhance_folder(Path(source), Path(target), rewriter, recipe, plot=options.plot)


def _enhance_one(given: str, wanted: str, options: flags.FlagValues) -> None:
    source, target = Path(given), Path(wanted)
    _check_pipes(given, wanted, options.plot)
    if wanted != _PIPE and (target.is_dir() or wanted.endswith(("/", os.sep))):
        if given == _PIPE:
            raise InputError(f"{target}: is a folder, and a pipe has no name; name a file")
        target /= source.name
    with open_media(sys.stdin.buffer if given == _PIPE else source, source) as media:
        outputs: Sequence[Path] = ()
        if wanted == _PIPE:
            planned = functools.partial(plan_output, media, Path("-.wav"), same=False)
        else:
            same = target.suffix.lower() == source.suffix.lower()
            planned = functools.partial(plan_output, media, target, same=same)
            target = planned().path
            outputs = (target, target.with_suffix(".png"))[: 1 + options.plot]
        for output in outputs:
            check_output(output, options.overwrite, source, Path(options.voice or source))
        rewriter = _rewriter(options)
        if (sample := rewriter.sample(Path(source.name))) and outputs:
            check_output(target, options.overwrite, sample)
        with progress(1) as advance:
            pipe = sys.stdout.fileno() if wanted == _PIPE else None
            notes = rewriter.keeping(sample).write(media, planned, advance, WORKERS, pipe)
    for note in rewriter.notes() + notes:
        complain(note)
    if options.plot:
        draw(source, target, target.with_suffix(".png"), options.overwrite)


def _check_pipes(source: str, target: str, plot: bool) -> None:
    if plot and (_PIPE in (source, target) or Path(source).is_fifo()):
        raise flags.Error("--plot needs files, not pipes")
    for name, stream in ((source, sys.stdin), (target, sys.stdout)):
        if name == _PIPE and (stream is None or stream.isatty()):
            raise InputError("-: is a terminal or closed, not a pipe")


def _rewriter(options: flags.FlagValues) -> Rewriter:
    tracks = None if options.tracks is None else parse_tracks(options.tracks)
    keep = [] if options.keep is None else parse_keep(options.keep)
    method = choose_method(options.method, options.params, options.voice is not None)
    enhancer = Enhancer(method, options.corpus, options.params)
    if options.corpus and enhancer.method.prepare is None:
        complain(
            f"--corpus has no effect on {enhancer.method.name}: "
            "only the matching methods, such as wide, use a corpus"
        )
    voices = None if options.voice is None else Voices(Path(options.voice), enhancer)
    return Rewriter(enhancer, options.strength, voices, tracks, keep, options.overwrite)


def _recipe(rewriter: Rewriter, options: flags.FlagValues) -> dict[str, object]:
    """The options that shape an output. Files count by their content, so they may move."""
    method, kept = rewriter.enhancer.method, repr(sorted(map(tuple, rewriter.keep)))
    corpus = options.corpus if method.prepare else None
    return {
        "method": options.method if ":" in (options.method or "") else method.name,
        "strength": options.strength,
        "corpus": corpus and fingerprint(Path(corpus)),
        "params": options.params and fingerprint(Path(options.params)),
        "tracks": rewriter.tracks and [number + 1 for number in sorted(rewriter.tracks)],
        "keep": zlib.crc32(kept.encode()) if rewriter.keep else None,
    }
