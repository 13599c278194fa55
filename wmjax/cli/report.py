"""One self-contained HTML page of scores, spectrograms and players."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path

import numpy as np
import soundfile

from wmjax.datasets.pairs import Pair
from wmjax.files.audio import read_mono, reading
from wmjax.files.figures import COLOURS, RANGE_DB, SHOWN_SECONDS, spectrogram_levels
from wmjax.files.tables import Row, cell, columns, write_text
from wmjax.signal.stft import RATE

MOST_SHOWN = 100
"""Pairs with players. Each second of a pair adds about 70 kB to the page."""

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
  .scroll { overflow-x: auto }
  table { border-collapse: collapse; font-variant-numeric: tabular-nums }
  th, td { padding: .25rem .7rem; border-bottom: 1px solid #8884; text-align: left }
  h2 { font-size: 1.1rem; margin: 2rem 0 0 }
  .pair { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fit, minmax(17rem, 1fr)) }
  figure, section p { margin: .2rem 0 }
  img { display: block; width: 100%; height: 11rem; margin: .3rem 0 }
  audio { width: 100% }
</style>
<h1>Scores</h1>"""


def write_report(
    path: Path, rows: Sequence[Row], pairs: Mapping[int, Pair], alone: Sequence[Path]
) -> None:
    """Write the page. `pairs` holds the recordings of the rows, by the row's index."""
    shown = dict(list(pairs.items())[:MOST_SHOWN])
    lines = [_HEAD, *_table(rows, shown)]
    if alone:
        lines += ["<h2>Without a partner</h2><ul>", *(f"<li>{_text(p)}</li>" for p in alone)]
        lines += ["</ul>"]
    lines.append(
        f"<p>Below are {len(shown)} of {len(pairs)} pairs, up to {SHOWN_SECONDS} s of each, as "
        f"mono. Players are at 16 kHz. Spectrograms span {RANGE_DB} dB, one scale for a pair.</p>"
    )
    for index, pair in shown.items():
        lines += _section(index, pair, rows[index])
    write_text(path, "\n".join([*lines, "</html>\n"]))


def _table(rows: Sequence[Row], shown: Mapping[int, Pair]) -> Iterator[str]:
    names = columns(rows)
    yield '<div class="scroll"><table><tr>' + "".join(f"<th>{_text(n)}</th>" for n in names)
    for index, row in enumerate(rows):
        cells = [_text(row.get(name)) for name in names]
        if index in shown:
            cells[0] = f'<a href="#pair-{index}">{cells[0]}</a>'
        yield "<tr>" + "".join(f"<td>{text}</td>" for text in cells)
    yield "</table></div>"


def _section(index: int, pair: Pair, row: Row) -> Iterator[str]:
    from matplotlib.image import imsave

    paths = pair.clean, pair.enhanced
    rate = max(map(_rate, paths))
    pictures = spectrogram_levels(*(read_mono(p, SHOWN_SECONDS, rate) for p in paths), rate=rate)
    signals = [read_mono(path, SHOWN_SECONDS) for path in paths]
    peak = max(np.abs(audio).max(initial=1) for audio in signals)
    scores = (f"{name} {cell(value)}" for name, value in row.items() if isinstance(value, float))
    yield f'<section id="pair-{index}"><h2>{_text(pair.name)}</h2>'
    yield f'<p>{_text(", ".join(scores))}</p><div class="pair">'
    for title, audio, levels in zip(("Clean", "Enhanced"), signals, pictures, strict=True):
        picture, sound = io.BytesIO(), io.BytesIO()
        imsave(picture, levels, -RANGE_DB, 0, COLOURS, "jpeg", "lower")
        soundfile.write(sound, audio / peak, RATE, "PCM_16", format="FLAC")
        yield (
            f"<figure><figcaption>{title}, 0 to {rate / 2000:g} kHz</figcaption>"
            f'<img alt="{title} spectrogram" src="{_address("image/jpeg", picture)}">'
            f'<audio controls preload="metadata" aria-label="{title}" '
            f'src="{_address("audio/flac", sound)}"></audio></figure>'
        )
    yield "</div></section>"


def _rate(path: Path) -> int:
    with reading(path) as (header, _):
        return header.rate


def _text(value: object) -> str:
    return escape(cell(value))


def _address(kind: str, content: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
