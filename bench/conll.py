"""CoNLL files with a tab between a word and its tag."""

from pathlib import Path

Sentence = list[list[str]]  # each word with its tag


def read_sentences(path: Path) -> list[Sentence]:
    sentences: list[Sentence] = [[]]
    for line in path.read_text(encoding="utf-8").split("\n"):
        if line.strip():
            sentences[-1].append(line.split("\t"))
        elif sentences[-1]:
            sentences.append([])
    return [sentence for sentence in sentences if sentence]
