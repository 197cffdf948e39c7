"""What is timed."""

from dataclasses import dataclass

BERT_BASE = "google-bert/bert-base-uncased"

# The recipe that every contender follows, with the model's own dropout.
LEARNING_RATE = 2e-5
WEIGHT_DECAY = 0.01
CLIP = 1.0


@dataclass(frozen=True)
class Workload:
    file: str  # under the GLUE folder; it has a column named label
    columns: tuple[str, ...]  # a text, or a pair
    model: str
    batch_size: int
    max_length: int
    steps: int  # timed ones, in each round


WORKLOADS = {
    "sst2": Workload("SST-2/train.tsv", ("sentence",), BERT_BASE, 16, 128, 6),
    "rte": Workload("RTE/train.tsv", ("sentence1", "sentence2"), BERT_BASE, 32, 128, 2),
}
