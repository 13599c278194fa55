"""Run the core's tests and the benchmark on an accelerator, and compare its chains with the CPU's.

It needs only jax, numpy, optax, lazy-loader, absl-py, safetensors, platformdirs and pytest.

Example:
  python scripts/check_accelerator.py results
"""

import json
import os
import subprocess
import sys
from pathlib import Path

_ROOT = Path(__file__).parents[1]
_CHAINS = """
import jax, json, wmjax
from experiments.common.speed.generated import generated_audio, generated_corpus
corpus = generated_corpus(200_000)
chains = [wmjax.match(generated_audio(49_152, seed), corpus).chain.tolist() for seed in range(4)]
print(json.dumps([jax.devices()[0].device_kind, chains]))
"""


def main(out: str = "results") -> int:
    """Return the count of checks that failed."""
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "PYTHONPATH": str(_ROOT)}

    def chains(**settings: str) -> tuple[str, list[list[int]]]:
        words = [sys.executable, "-c", _CHAINS]
        return json.loads(subprocess.check_output(words, env=environment | settings))

    (device, found), (cpu, wanted) = chains(), chains(JAX_PLATFORMS="cpu")
    if device == cpu:
        sys.exit("JAX finds no accelerator")
    print(f"The chains of {device} {'equal' if found == wanted else 'DIFFER FROM'} the CPU's.")
    benchmark = ["experiments.benchmark", "--core", "--parts=batched,training", "--batch=64"]
    programs = [*benchmark, f"--out={out}"], ["pytest", str(_ROOT / "tests/core"), "-m", "not slow"]
    failures = (
        subprocess.call([sys.executable, "-m", *each], env=environment) for each in programs
    )
    return sum(map(bool, failures)) + (found != wanted)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:2]))
