"""What is timed."""

from dataclasses import dataclass

BERT_BASE = "google-bert/bert-base-uncased"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"

# The recipe that every contender follows, with the model's own dropout.
LEARNING_RATE = 2e-5
WEIGHT_DECAY = 0.01
CLIP = 1.0
MASK_RATE = 0.15


@dataclass(frozen=True)
class Workload:
    file: str  # under the GLUE folder; it has a column named label
    columns: tuple[str, ...]  # a text, or a pair
    model: str
    batch_size: int
    max_length: int
    steps: int = 0  # timed ones, in each round of training
    filled: bool = False  # rows are joined until they fill max_length
    masked: bool = False  # the task is to guess masked words


SENTENCE, PAIR = ("sentence",), ("sentence1", "sentence2")

TRAINING = {
    "sst2": Workload("SST-2/train.tsv", SENTENCE, BERT_BASE, 16, 128, steps=6),
    "rte": Workload("RTE/train.tsv", PAIR, BERT_BASE, 32, 128, steps=2),
    "long": Workload("RTE/train.tsv", ("sentence1",), BERT_BASE, 8, 512, steps=1, filled=True),
    "minilm": Workload("SST-2/train.tsv", SENTENCE, MINILM, 16, 128, steps=16),
    "mlm": Workload(
        "RTE/train.tsv", ("sentence1",), BERT_BASE, 32, 128, steps=1, filled=True, masked=True
    ),
}

# The peers try each of these sizes, which all divide the last.
PREDICTION_BATCH_SIZES = (1, 4, 8, 16, 32)
PREDICTION = Workload("RTE/dev.tsv", PAIR, BERT_BASE, PREDICTION_BATCH_SIZES[-1], 128)
LATENCY = Workload("SST-2/dev.tsv", SENTENCE, MINILM, 1, 128)

NAMES = ["start", "sst2", "rte", "minilm", "predict", "latency", "long", "mlm", "memory"]
