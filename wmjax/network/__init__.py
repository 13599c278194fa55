"""The network of `learned`: one family, from its configuration to its filter."""
