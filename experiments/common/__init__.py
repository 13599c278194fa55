"""What the experiments share. `experiments.lab` is their interface to it."""
