"""Pack a tree of clean speech into one file, for training on a machine with no audio library.

Example:
  python scripts/pack_speech.py CLEAN_DIR speech.safetensors
"""

import sys
from pathlib import Path

from wmjax.cli.main import guarded
from wmjax.cli.outputs import check_output
from wmjax.datasets.folders import read_sentences
from wmjax.datasets.streamed import pack_speech


def main(folder: str, output: str) -> None:
    check_output(Path(output), overwrite=False)
    sentences = read_sentences(folder, labels=False)
    pack_speech(Path(output), ((each.audio, each.speaker) for each in sentences))


if __name__ == "__main__":
    sys.exit(guarded(lambda: main(*sys.argv[1:])) if len(sys.argv) == 3 else __doc__)
