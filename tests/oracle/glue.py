"""Reads GLUE files by the columns that GluonNLP uses, with none of corebert's detection."""

from dataclasses import dataclass

BINARY = ("0", "1")
TWO_WAY = ("entailment", "not_entailment")
THREE_WAY = ("contradiction", "entailment", "neutral")


@dataclass(frozen=True)
class Row:
    texts: tuple
    label: str | None


def read_cells(path, has_header):
    lines = path.read_text(encoding="utf-8-sig").removesuffix("\n").split("\n")
    return [line.split("\t") for line in lines[has_header:]]


@dataclass(frozen=True)
class Task:
    name: str  # also its folder
    text_columns: tuple
    label_column: int
    labels: tuple  # by id; none for regression
    metric: str = "accuracy"
    has_header: bool = True

    def rows(self, path):
        return [
            Row(tuple(cells[i] for i in self.text_columns), cells[self.label_column])
            for cells in read_cells(path, self.has_header)
        ]

    def test_rows(self, path):
        """Every test file has a header and no labels, and ends its rows with the texts."""
        count = len(self.text_columns)
        return [Row(tuple(cells[-count:]), None) for cells in read_cells(path, True)]

    def sample(self, data, folder, **counts):
        """Copies the first rows of some splits, as in `train=40, dev=8`, into the task's folder."""
        folder /= self.name
        folder.mkdir()
        for split, count in counts.items():
            lines = (data / "glue" / self.name / f"{split}.tsv").read_bytes().splitlines(True)
            (folder / f"{split}.tsv").write_bytes(b"".join(lines[: self.has_header + count]))
        return folder


COLA = Task("CoLA", (3,), 1, BINARY, "mcc", has_header=False)
MNLI = Task("MNLI", (8, 9), -1, THREE_WAY)
MRPC = Task("MRPC", (3, 4), 0, BINARY)
QNLI = Task("QNLI", (1, 2), 3, TWO_WAY)
QQP = Task("QQP", (3, 4), 5, BINARY)
RTE = Task("RTE", (1, 2), 3, TWO_WAY)
SST = Task("SST-2", (0,), 1, BINARY)
STSB = Task("STS-B", (7, 8), 9, (), "pearson")
WNLI = Task("WNLI", (1, 2), 3, BINARY)
