"""Prediction in ONNX Runtime, unquantised, with its fused transformer operators."""

import onnxruntime

from bench.peers.launch import Job
from bench.peers.predict import Inputs, Predictor


class Onnx(Predictor):
    def __init__(self, job: Job):
        super().__init__(job)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = job.threads
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        self.session = onnxruntime.InferenceSession(
            f"{job.workload.model}/model.onnx", options, providers=["CPUExecutionProvider"]
        )

    def forward(self, inputs: Inputs) -> list[list[float]]:
        logits: list[list[float]] = self.session.run(None, inputs)[0].tolist()
        return logits
