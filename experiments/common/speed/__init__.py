"""The parts of `experiments.benchmark`, and what they are measured beside."""
