"""`wmjax enhance` on a folder: several files at a time, and an account of every one."""

from __future__ import annotations

import functools
import threading
from collections import Counter, defaultdict
from collections.abc import Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path
from typing import Literal, NamedTuple

from wmjax.cli.ledger import Ledger
from wmjax.cli.main import complain
from wmjax.cli.rewrite import WORKERS, Advance, Rewriter, draw, progress
from wmjax.datasets.names import composed
from wmjax.errors import InputError
from wmjax.files.tree import find_files
from wmjax.media.containers import NoSoundError, SilentError
from wmjax.media.formats import SUFFIXES
from wmjax.media.plan import plan_output
from wmjax.media.source import open_media

_MOST_NAMED = 20


class _Job(NamedTuple):
    """A file, and where its result goes. Files beside that, such as a picture, take `stem`."""

    source: Path
    target: Path
    stem: str


class _Outcome(NamedTuple):
    kind: Literal["enhanced", "kept", "stale", "failed", "not media"]
    output: Path | None = None
    remarks: tuple[object, ...] = ()


def enhance_folder(
    source: Path,
    target: Path,
    rewriter: Rewriter,
    recipe: Mapping[str, object],
    *,
    plot: bool,
) -> None:
    """Enhance a tree into another. `recipe` holds the options that an output depends on."""
    samples = set(map(Path.resolve, rewriter.voices.files)) if rewriter.voices else set()
    jobs = _jobs(source, target)
    if rewriter.voices and source.resolve() in (inner := rewriter.voices.path.resolve()).parents:
        jobs = [job for job in jobs if inner not in job.source.resolve().parents]
    inputs = {job.source.resolve() for job in jobs} | samples
    recordings = max(sum(map(_is_named_as_media, jobs)), 1)
    ledger, stopping = Ledger(target, recipe), threading.Event()

    def sample(job: _Job) -> Path | None:
        return rewriter.sample(job.source.relative_to(source))

    def judge(job: _Job, output: Path) -> _Outcome | None:
        if output.resolve() in inputs:
            raise InputError(f"{output}: is an input; name another output folder")
        if rewriter.overwrite or not output.is_file():
            return None
        if reason := ledger.staleness(job.source, output, sample(job)):
            return _Outcome("stale", None, (f"{output}: stale: {reason}",))
        return _Outcome("kept", output)

    def attempt(job: _Job, advance: Advance) -> _Outcome:
        if not job.source.is_file() and (job.source.exists() or not _is_named_as_media(job)):
            return _Outcome("not media")
        if _is_named_as_media(job) and (outcome := judge(job, job.target)):
            return outcome
        with open_media(job.source) as media:
            planned = functools.partial(plan_output, media, job.target, same=True, stem=job.stem)
            if outcome := judge(job, output := planned().path):
                return outcome
            workers = max(WORKERS // recordings, 1)
            notes = rewriter.keeping(sample(job)).write(media, planned, advance, workers)
        ledger.record(job.source, output, sample(job))
        return _Outcome("enhanced", output, tuple(notes))

    def settle(job: _Job) -> _Outcome:
        done = 0.0

        def advance(share: float) -> None:
            nonlocal done
            if stopping.is_set():
                raise CancelledError
            done += share
            show(share)

        try:
            return attempt(job, advance)
        except (InputError, OSError) as error:
            foreign = isinstance(error, NoSoundError) and not _is_named_as_media(job)
            if foreign or isinstance(error, SilentError):
                return _Outcome("not media")
            return _Outcome("failed", None, (error,))
        finally:
            show(max(1 - done, 0))

    outcomes = []
    with progress(len(jobs)) as show, ThreadPoolExecutor(WORKERS) as pool:
        try:
            for job, outcome in zip(jobs, pool.map(settle, jobs), strict=True):
                outcomes.append(_drawn(job, outcome, rewriter.overwrite) if plot else outcome)
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)
    for note in rewriter.notes():
        complain(note)
    _account(source, target, jobs, outcomes)


def _jobs(source: Path, target: Path) -> list[_Job]:
    if target.exists() and not target.is_dir():
        raise InputError(f"{target}: is a file, and the input is a folder")
    if target.exists() and target.samefile(source):
        raise InputError(f"{target}: is the input; name another output folder")
    names = [path.relative_to(source) for path in find_files(source, without=target)]
    known = [name for name in names if name.suffix.lower() in SUFFIXES]
    stems = Counter(map(_stem, known))
    alone = {name for name in known if stems[_stem(name)] == 1}
    # An output that came from another system may spell its accents differently.
    outputs = find_files(target) if target.is_dir() else []
    spelled = {composed(path.relative_to(target)): path for path in outputs}
    jobs, twins = [], Counter(map(composed, names))
    for name in names:
        paired = spelled.get(composed(name)) if twins[composed(name)] == 1 else None
        output = paired or target / name
        jobs.append(_Job(source / name, output, output.stem if name in alone else output.name))
    return jobs


def _stem(name: Path) -> str:
    return composed(name.with_suffix("")).casefold()


def _is_named_as_media(job: _Job) -> bool:
    return job.source.suffix.lower() in SUFFIXES


def _drawn(job: _Job, outcome: _Outcome, overwrite: bool) -> _Outcome:
    picture = job.target.with_name(f"{job.stem}.png")
    try:
        if outcome.output and (overwrite or not picture.exists()):
            draw(job.source, outcome.output, picture, overwrite)
    except (InputError, OSError) as error:
        return _Outcome("failed", None, (error,))
    return outcome


def _account(source: Path, target: Path, jobs: list[_Job], outcomes: list[_Outcome]) -> None:
    names = defaultdict(list)
    for job, outcome in zip(jobs, outcomes, strict=True):
        names[outcome.kind].append(job.source.relative_to(source).as_posix())
    enhanced, kept, stale, failed, others = (
        len(names[kind]) for kind in ("enhanced", "kept", "stale", "failed", "not media")
    )
    if others:
        more = f" and {others - _MOST_NAMED} more" if others > _MOST_NAMED else ""
        print(f"Not media, or without sound: {', '.join(names['not media'][:_MOST_NAMED])}{more}")
    if not (count := len(jobs) - others):
        raise InputError(f"{source}: holds no recordings")
    print(
        f"Enhanced {enhanced} of {count} recordings into {target}: "
        f"{kept} kept, {stale} stale, {failed} failed, {others} not media."
    )
    for remark in (remark for outcome in outcomes for remark in outcome.remarks):
        complain(remark)
    problems = [f"{failed} of {count} recordings failed"] * bool(failed)
    problems += [f"{stale} of {count} outputs are stale; --overwrite replaces them"] * bool(stale)
    if problems:
        raise InputError(", and ".join(problems))
