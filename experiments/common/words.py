"""Transcribing with a pretrained recognizer, and counting its errors. It needs the `asr` extra."""

from __future__ import annotations

import functools
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

from experiments.common.cache import Cache
from experiments.lab import Lab
from wmjax import RATE, InputError


def define_recognizer(options: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "recognizer", None, "A model on the Hugging Face hub, or a folder.", options
    )


def accuracy(said: str, heard: str) -> dict[str, float]:
    """A sentence's word accuracy, and its number of words as its weight in a mean."""
    import jiwer

    plain = jiwer.Compose(
        [
            jiwer.ToLowerCase(),
            jiwer.SubstituteRegexes({r"[-\s]+": " "}),
            jiwer.RemovePunctuation(),
            jiwer.ReduceToListOfListOfWords(),
        ]
    )
    found = jiwer.process_words(said, heard, plain, plain)
    return {"accuracy": 100 * (1 - found.wer), "weight": len(found.references[0])}


def transcriber(lab: Lab) -> Callable[[np.ndarray], str]:
    """`--recognizer` as a map from audio to text. Whisper decodes greedily, as English."""
    if not all(map(find_spec, ("jiwer", "torch", "transformers"))):
        raise InputError("word accuracy needs the asr extra: pip install -e '.[asr]'")

    @functools.cache
    def model() -> Any:
        from transformers import logging, pipeline

        logging.set_verbosity_error()  # It would remark on the limit of tokens for each sentence.
        try:
            return pipeline("automatic-speech-recognition", lab.flags.recognizer)
        except (OSError, ValueError) as error:
            raise InputError(f"{lab.flags.recognizer}: cannot be loaded: {error}") from error

    def transcribe(audio: np.ndarray) -> str:
        choices: dict[str, Any] = {}
        if model().type == "seq2seq_whisper":
            # Lost in noise, it may repeat itself for hundreds of words.
            choices = {"num_beams": 1, "max_new_tokens": 10 + 8 * len(audio) // RATE}
            choices |= {"language": "en"} if model().model.generation_config.is_multilingual else {}
        sound = {"raw": audio.astype(np.float32), "sampling_rate": RATE}
        return model()(sound, generate_kwargs=choices)["text"]

    # A model that is trained again keeps its folder's name, and must not keep its transcripts.
    files = sorted(Path(lab.flags.recognizer).glob("*"))
    version = [(path.name, path.stat().st_mtime_ns) for path in files]
    # Transcripts depend on no flag but this one, so other runs and experiments share them.
    cache, key = Cache(lab.folder.parent / "cache"), (transcriber, lab.flags.recognizer, version)
    return lambda audio: cache.value((key, audio), lambda: transcribe(audio))
