"""Score methods on suites, with paired 95% intervals and every file's scores.

Example:
  python -m experiments.scores --data DATA --methods wide,omlsa --suites dev,music
  python -m experiments.scores --data DATA --baseline wide --sweep taper=0,taper=1
"""

from __future__ import annotations

from typing import Any

from absl import flags

from experiments.common import runner
from experiments.common.options import define_names
from experiments.common.summary import gains, grouped, means
from experiments.common.variants import define_methods, method_name
from experiments.lab import UNPROCESSED, Lab
from wmjax.errors import InputError
from wmjax.metrics import METRICS


def define(options: flags.FlagValues) -> None:
    define_methods(options, "The methods to score.", also=["baseline"])
    flags.DEFINE_list("suites", None, "Names, CSV files, voicebank:FOLDER or mixed.", options)
    define_names(options, "metrics", None, "The metrics to compute.", METRICS)
    flags.DEFINE_string("baseline", UNPROCESSED, "The method that gains are over.", options)


def run(lab: Lab) -> None:
    names, baseline = lab.flags.metrics, lab.flags.baseline
    if lab.tuned_method not in (None, *map(method_name, (baseline, *lab.methods))):
        raise InputError(f"{lab.flags.params}: is for {lab.tuned_method}, which is not scored")
    suites = {name: lab.suite(name) for name in lab.flags.suites}
    systems = {method: lab.system(method) for method in (baseline, *lab.methods)}
    scored = {}
    for method in list(systems):
        system = systems.pop(method)  # One prepared corpus at a time.
        for suite, mixtures in suites.items():
            scored[suite, method] = lab.scores(system, mixtures, names, f"{method} on {suite}")

    files: list[dict[str, Any]] = []
    overall, by_snr = [], []
    for suite, method in sorted(scored, key=lambda key: list(suites).index(key[0])):
        rows, label = scored[suite, method], {"suite": suite, "method": method}
        files += [label | row for row in rows]
        gain = {} if method == baseline else gains(rows, scored[suite, baseline], names)
        overall.append(label | {"files": len(rows)} | means(rows, names) | gain)
        by_snr += [
            label | {"snr_db": f"{snr:g}", "files": len(group)} | means(group, names)
            for snr, group in grouped(rows, "snr_db").items()
            if snr is not None
        ]
    lab.csv("files", files)
    if by_snr:
        lab.table("by_snr", by_snr)
    lab.table("scores", overall)


if __name__ == "__main__":
    runner.main()
