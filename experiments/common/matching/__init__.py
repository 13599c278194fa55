"""What the experiments of Ming and Crookes (2017) share."""
