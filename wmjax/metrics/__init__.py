"""Scores of enhanced speech against clean speech, on 16 kHz mono."""

from wmjax.metrics.composite import composite
from wmjax.metrics.delay import find_delay
from wmjax.metrics.distortion import (
    erased,
    high_snr,
    log_spectral_distortion,
    output_snr,
    segmental_snr,
    si_sdr,
)
from wmjax.metrics.dnsmos import dnsmos
from wmjax.metrics.intervals import Interval, paired_interval
from wmjax.metrics.pair import Unscorable
from wmjax.metrics.perceptual import estoi, pesq_nb, pesq_raw, pesq_wb, stoi
from wmjax.metrics.table import METRICS, Scores, check_metrics, score

__all__ = [
    "METRICS",
    "Interval",
    "Scores",
    "Unscorable",
    "check_metrics",
    "composite",
    "dnsmos",
    "erased",
    "estoi",
    "find_delay",
    "high_snr",
    "log_spectral_distortion",
    "output_snr",
    "paired_interval",
    "pesq_nb",
    "pesq_raw",
    "pesq_wb",
    "score",
    "segmental_snr",
    "si_sdr",
    "stoi",
]
