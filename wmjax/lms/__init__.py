"""The parts of the longest matching segment method, the forerunner of wide matching."""
