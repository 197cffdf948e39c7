"""`tokenize` gives Transformers' ids for every line of text in the data."""

import pytest
from transformers import AutoTokenizer

from peer import batches
from program import corebert_lines


@pytest.fixture(scope="module")
def lines(data):
    """Each distinct line of each file, but for the binary SentencePiece model."""
    files = [path for path in sorted(data.rglob("*")) if path.is_file() and path.suffix != ".model"]
    text = "\n".join(path.read_bytes().decode() for path in files)
    return list(dict.fromkeys(text.split("\n")))


@pytest.mark.parametrize("name", ["uncased", "cased", "multilingual-cased"])
def test_tokens(name, lines, report):
    model = f"google-bert/bert-base-{name}"
    tokenizer = AutoTokenizer.from_pretrained(model).backend_tokenizer
    tokens, wrong = 0, []
    for part in batches(lines, 30_000):
        ours = corebert_lines("tokenize", model=model, stdin="\n".join(part) + "\n")
        for line, got, want in zip(part, ours, tokenizer.encode_batch_fast(part), strict=True):
            tokens += len(want)
            if got["ids"] != want.ids:
                wrong.append(line)
    report(f"{len(wrong)} of {len(lines):,} distinct lines differ ({tokens:,} tokens)")
    assert tokens > len(lines) > 0
    assert wrong[:5] == []
