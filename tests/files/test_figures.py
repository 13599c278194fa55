"""Pictures put a sound at its time and its frequency, whatever the rate."""

import numpy as np
import pytest

from wmjax.files.figures import save_figure, spectrogram_figure
from wmjax.files.masks import mask_figure


def peak(axes):
    """The time and the frequency at the centre of a picture's strongest cell."""
    (mesh,) = axes.collections
    row, column = np.unravel_index(mesh.get_array().argmax(), mesh.get_array().shape)
    return mesh.get_coordinates()[row : row + 2, column : column + 2].mean((0, 1))


@pytest.mark.parametrize("rate", [8000, 16_000, 22_050, 44_100, 192_000])
def test_a_pip_near_the_top_of_the_band_is_drawn_where_it_is(rate):
    seconds = np.arange(2 * rate) / rate
    pip = np.sin(2 * np.pi * 0.45 * rate * seconds) * np.exp(-(((seconds - 1.5) / 0.02) ** 2))
    figure = spectrogram_figure({"Whole": pip, "Shorter": pip[: 7 * rate // 4]}, rate)
    for axes in figure.axes[:2]:
        time, hertz = peak(axes)
        assert time == pytest.approx(1.5, abs=0.015)
        assert hertz == pytest.approx(0.45 * rate, rel=0.003)
        assert axes.get_ylim()[1] == pytest.approx(rate / 2, rel=0.003)


def test_a_mask_on_other_frames_lines_up_with_its_spectrogram():
    mask = np.zeros((126, 257))
    mask[100, 64] = 1
    time, hertz = peak(mask_figure("Input", np.zeros(32_000), {"Mask": mask}).axes[1])
    assert (time, hertz) == (pytest.approx(1.6, abs=0.001), pytest.approx(2000))


@pytest.mark.parametrize("length", [0, 1])
def test_next_to_nothing_can_be_drawn(length, tmp_path):
    save_figure(tmp_path / "a.png", spectrogram_figure({"$5^": np.ones(length)}))
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
