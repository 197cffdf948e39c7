"""Prediction in PyTorch, with the weights in the precision of the GEMMs."""

import torch

from bench.peers.launch import Job
from bench.peers.predict import Inputs, Predictor
from bench.peers.tuning import graphs_compiled, set_up
from bench.rounds import Result
from bench.sample import Batch


class Eager(Predictor):
    def __init__(self, job: Job):
        super().__init__(job)
        model, bf16 = set_up(job)
        self.precision = "bf16" if bf16 else "fp32"
        self.model = model.eval().to(torch.bfloat16 if bf16 else torch.float32)

    def forward(self, inputs: Inputs) -> list[list[float]]:
        with torch.inference_mode():
            tensors = {name: torch.from_numpy(array) for name, array in inputs.items()}
            logits: list[list[float]] = self.model(**tensors).logits.tolist()
        return logits


class Compiled(Eager):
    def __init__(self, job: Job):
        super().__init__(job)
        torch._inductor.config.freezing = True  # weights become constants, packed once
        self.model = torch.compile(self.model, dynamic=True)

    def run(self, blocks: list[Batch]) -> Result:
        """A run that had to compile is taken again."""
        while True:
            graphs, result = graphs_compiled(), super().run(blocks)
            if graphs == 0:
                raise RuntimeError("torch.compile compiled nothing. --no-compile skips it.")
            if graphs_compiled() == graphs:
                return result
