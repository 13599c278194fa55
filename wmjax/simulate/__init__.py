"""Generated noise, rooms and mixtures."""
