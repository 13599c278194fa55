"""Containers, codecs and tags, through FFmpeg. `wmjax.files.audio` is the way in."""
