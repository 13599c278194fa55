"""One self-contained HTML page of scores, spectrograms and players."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wmjax.files.audio import read_mono, reading
from wmjax.files.embedded import picture_address, sound_address
from wmjax.files.figures import RANGE_DB, SHOWN_SECONDS, spectrogram_levels
from wmjax.files.tables import Row, cell, columns, write_text

MOST_SHOWN = 200
"""Players. Each second of one adds about 35 kB to the page."""

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'">
<title>wmjax scores</title>
<style>
  :root { color-scheme: light dark; font: 16px/1.4 system-ui, sans-serif }
  body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
  .scroll { overflow-x: auto; margin-bottom: 1rem }
  table { border-collapse: collapse; font-variant-numeric: tabular-nums }
  th, td { padding: .25rem .7rem; border-bottom: 1px solid #8884; text-align: left }
  h2 { font-size: 1.1rem; margin: 2rem 0 0 }
  .pair { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fit, minmax(17rem, 1fr)) }
  figure, section p { margin: .2rem 0 }
  img { display: block; width: 100%; height: 11rem; margin: .3rem 0 }
  audio { width: 100% }
</style>
<h1>Scores</h1>"""


class Take(NamedTuple):
    """One version of a recording, with its row of scores."""

    title: str
    path: Path
    row: Row


def write_report(
    path: Path,
    tables: Sequence[Sequence[Row]],
    takes: Mapping[str, Sequence[Take]],
    alone: Sequence[Path],
) -> None:
    """Write the page. `takes` holds each recording's versions, under its name in `file`."""
    most = max(MOST_SHOWN // max(map(len, takes.values()), default=1), 1)
    anchors = {name: f"pair-{index}" for index, name in enumerate(list(takes)[:most])}
    lines = [_HEAD, *(line for rows in tables for line in _table(rows, anchors))]
    if alone:
        lines += ["<h2>Without a partner</h2><ul>", *(f"<li>{_text(p)}</li>" for p in alone)]
        lines += ["</ul>"]
    lines.append(
        f"<p>Below are {len(anchors)} of {len(takes)} recordings, up to {SHOWN_SECONDS} s of each, "
        f"as mono. Players are at 16 kHz. A recording's spectrograms share {RANGE_DB} dB.</p>"
    )
    for name, anchor in anchors.items():
        lines += [f'<section id="{anchor}"><h2>{_text(name)}</h2><div class="pair">']
        lines += [*_figures(takes[name]), "</div></section>"]
    write_text(path, "\n".join([*lines, "</html>\n"]))


def _table(rows: Sequence[Row], anchors: Mapping[str, str]) -> Iterator[str]:
    names = columns(rows)
    yield '<div class="scroll"><table><tr>' + "".join(f"<th>{_text(n)}</th>" for n in names)
    for row in rows:
        cells = [_text(row.get(name)) for name in names]
        if anchor := anchors.get(row.get("file", "")):
            cells[0] = f'<a href="#{anchor}">{cells[0]}</a>'
        yield "<tr>" + "".join(f"<td>{text}</td>" for text in cells)
    yield "</table></div>"


def _figures(takes: Sequence[Take]) -> Iterator[str]:
    paths = [take.path for take in takes]
    rate = max(map(_rate, paths))
    pictures = spectrogram_levels(*(read_mono(p, SHOWN_SECONDS, rate) for p in paths), rate=rate)
    signals = [read_mono(path, SHOWN_SECONDS) for path in paths]
    peak = max(np.abs(audio).max(initial=1) for audio in signals)
    for take, audio, levels in zip(takes, signals, pictures, strict=True):
        title = _text(take.title)
        scores = (f"{name} {cell(x)}" for name, x in take.row.items() if isinstance(x, float))
        yield (
            f"<figure><figcaption>{title}, 0 to {rate / 2000:g} kHz</figcaption>"
            f'<img alt="{title} spectrogram" src="{picture_address(levels)}">'
            f'<audio controls preload="metadata" aria-label="{title}" '
            f'src="{sound_address(audio / peak)}"></audio>'
            f"<p>{_text(', '.join(scores))}</p></figure>"
        )


def _rate(path: Path) -> int:
    with reading(path) as (header, _):
        return header.rate


def _text(value: object) -> str:
    return escape(cell(value))
