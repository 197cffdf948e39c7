"""Prediction in ONNX Runtime, with its fused transformer operators."""

from pathlib import Path

import onnxruntime

from bench import cache
from bench.machine import FEATURES
from bench.peers.launch import Job
from bench.peers.predict import Inputs, Predictor
from bench.workloads import Workload


class Onnx(Predictor):
    def __init__(self, job: Job):
        super().__init__(job)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = job.threads
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        self.session = onnxruntime.InferenceSession(
            f"{self.folder()}/model.onnx", options, providers=["CPUExecutionProvider"]
        )

    def folder(self) -> Path:
        return Path(self.job.workload.model)

    def forward(self, inputs: Inputs) -> list[list[float]]:
        logits: list[list[float]] = self.session.run(None, inputs)[0].tolist()
        return logits


def make(workload: Workload, folder: Path) -> None:
    """Dynamic int8 by channel. Without VNNI its weights need 7 bits, as ours do."""
    from onnx import TensorProto
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(
        f"{workload.model}/model.onnx",
        folder / "model.onnx",
        per_channel=True,
        reduce_range="avx2" in FEATURES and not any("vnni" in feature for feature in FEATURES),
        extra_options={"DefaultTensorType": TensorProto.FLOAT, "MatMulConstBOnly": True},
    )


class OnnxInt8(Onnx):
    precision = "int8"

    def folder(self) -> Path:
        return cache.made_by(__name__, self.job.workload)
