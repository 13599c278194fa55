"""Speech on disk: trees, transcripts, databases, suites of mixtures, and pairs."""
