"""Prediction in OpenVINO, quantized to int8 by NNCF with its settings for Transformers."""

import sys
from importlib.util import find_spec
from pathlib import Path

from tokenizers import Tokenizer

from bench import cache
from bench.peers.launch import Job
from bench.peers.predict import Inputs, Predictor, encode
from bench.sample import grouped_batches, shuffled
from bench.workloads import Workload

if find_spec("openvino_telemetry"):
    sys.exit("OpenVINO would send usage statistics. Run pip uninstall openvino-telemetry.")

import openvino

CALIBRATION_ROWS = 64


def make(workload: Workload, folder: Path) -> None:
    import nncf

    tokenizer = Tokenizer.from_file(f"{workload.model}/tokenizer.json")
    tokenizer.enable_truncation(workload.max_length)
    rows = shuffled(grouped_batches(workload))[:CALIBRATION_ROWS]
    quantized = nncf.quantize(
        openvino.convert_model(f"{workload.model}/unfused.onnx"),
        nncf.Dataset([encode(tokenizer, [row]) for row in rows]),
        model_type=nncf.ModelType.TRANSFORMER,
        subset_size=len(rows),
    )
    openvino.save_model(quantized, folder / "model.xml", compress_to_fp16=False)


class OpenVino(Predictor):
    precision = "int8"

    def __init__(self, job: Job):
        super().__init__(job)
        settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": job.threads}
        path = cache.made_by(__name__, job.workload) / "model.xml"
        self.request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()

    def forward(self, inputs: Inputs) -> list[list[float]]:
        logits: list[list[float]] = self.request.infer(inputs, share_inputs=True)[0].tolist()
        return logits
