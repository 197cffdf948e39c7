"""A model that libcorebert keeps loaded, called from Python as the peers are."""

import ctypes
import sys
import time
from pathlib import Path

from bench.peers.timing import peak_gb
from bench.rounds import Result
from bench.sample import Batch, count_tokens


def strings(*texts: str) -> ctypes.Array[ctypes.c_char_p]:
    return (ctypes.c_char_p * (len(texts) + 1))(*(text.encode() for text in texts))


class Loaded:
    def __init__(self, library: Path, model: str, precision: str, threads: int):
        self.precision, self.threads = precision, threads
        self.c = c = ctypes.CDLL(str(library))
        c.corebert_context_new.restype = ctypes.c_void_p
        c.corebert_error.restype = ctypes.c_char_p
        c.corebert_predictions_logits.restype = ctypes.POINTER(ctypes.c_float)
        self.context, self.model = ctypes.c_void_p(c.corebert_context_new()), ctypes.c_void_p()
        options = strings("model", model, "precision", precision, "device", "cpu")
        self.check(c.corebert_model_load(self.context, options, ctypes.byref(self.model)))

    def check(self, status: int) -> None:
        if status != 0:
            sys.exit(self.c.corebert_error(self.context).decode())

    def predict(self, text: str) -> list[float]:
        c, one, found = self.c, ctypes.c_size_t(1), ctypes.c_void_p()
        texts, into = strings(text), ctypes.byref(found)
        self.check(c.corebert_model_predict(self.model, one, texts, None, None, into))
        width = c.corebert_predictions_width(found)
        logits: list[float] = c.corebert_predictions_logits(found)[:width]
        c.corebert_predictions_free(found)
        return logits

    def run(self, blocks: list[Batch]) -> Result:
        start = time.perf_counter()
        logits = [self.predict(row.texts[0]) for block in blocks for row in block]
        seconds = time.perf_counter() - start
        notes = f"{1000 * seconds / len(logits):.1f} ms a text"
        speed = count_tokens(*blocks) / seconds
        return Result(speed, peak_gb(), self.threads, self.precision, notes, logits=logits)
