"""The parts of `load/bench`."""
