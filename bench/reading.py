"""How fast text becomes token ids, how that grows with the data, and what memory that takes."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tokenizers import Tokenizer

from bench import report
from bench.machine import describe_machine
from bench.peers.timing import seconds_of
from bench.settings import parse_settings
from bench.workloads import BERT_BASE


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), capture_output=True, check=True)


def peak_megabytes(*command: object) -> float:
    """Taken from /proc while it runs, as a child's own count starts at its parent's."""
    peak = 0.0
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as child:
        while child.poll() is None:
            status = Path(f"/proc/{child.pid}/status").read_text().splitlines()
            peaks = [int(line.split()[1]) / 1e3 for line in status if line.startswith("VmHWM")]
            peak = peaks[0] if peaks else peak
            time.sleep(0.05)
    if child.returncode != 0:
        sys.exit(f"{command} failed.")
    return peak


def prepare(program: Path, folder: Path, texts: list[str], megabytes: int) -> tuple[float, float]:
    """Seconds and peak megabytes, on the texts over and over, ten to a document."""
    corpus = folder / "corpus.txt"
    text = "".join("".join(texts[i : i + 10]) + "\n" for i in range(0, len(texts), 10)).encode()
    with corpus.open("wb") as file:
        file.writelines([text] * (megabytes * 10**6 // len(text)))
        file.write(text[: text.rfind(b"\n", 0, megabytes * 10**6 % len(text))])
    flags = ["--corpus", corpus, "--tokenizer", BERT_BASE, "--output", folder / f"{megabytes}-MB"]
    start = time.perf_counter()
    peak = peak_megabytes(program, "prepare", *flags)
    return time.perf_counter() - start, peak


def main() -> None:
    settings = parse_settings()
    header, *rows = (settings.data_dir / "SST-2/train.tsv").read_text().splitlines(keepends=True)
    texts = [row.split("\t")[0] for row in rows]
    peer = Tokenizer.from_pretrained(BERT_BASE)
    peer.enable_truncation(128)
    with tempfile.TemporaryDirectory() as name:
        folder, program = Path(name), settings.program.absolute()
        files = {times: folder / f"{times}.tsv" for times in (0, 1, 10)}
        for times, path in files.items():
            path.write_text(header + "".join(rows * times or rows[:4]))

        def ours(times: int) -> float:
            flags = ["--model", "scratch:tiny", "--tokenizer", BERT_BASE, "--output", folder / "no"]
            return seconds_of(run, program, "train", "--train", files[times], "--dry-run", *flags)

        ratios, growths, speeds = [], [], []
        for _ in range(settings.rounds):
            fixed = ours(0)
            once, tenfold = ours(1) - fixed, ours(10) - fixed
            ratios.append(seconds_of(peer.encode_batch_fast, texts) / once)
            growths.append(tenfold / once)
            speeds.append(len(texts) / once)

        model = folder / "model"
        tiny = ["--model", "scratch:tiny", "--max-steps", 0, "--max-length", 3]
        run(program, "train", "--train", files[0], *tiny, "--output", model)
        predict = [program, "predict", "--model", model, "--output", os.devnull, "--format", "csv"]
        peaks = [peak_megabytes(*predict, "--data", files[times]) for times in (1, 10)]
        prepared = [prepare(program, folder, texts, megabytes) for megabytes in (100, 1000)]
    figures = [
        ["Figure", "Measured"],
        ["rows a second: read, tokenized and audited", f"{median(speeds):,.0f}"],
        ["that / Rust tokenizers on texts in memory", report.spread(ratios, 2)],
        ["time for ten times the rows / once", report.spread(growths, 1)],
        ["peak MB of predict, once and ten times", f"{peaks[0]:.0f} and {peaks[1]:.0f}"],
        ["prepare, 100 MB and 1 GB", " and ".join(f"{s:.1f} s in {m:.0f} MB" for s, m in prepared)],
    ]
    print(describe_machine(), "SST-2's training set.", report.table(figures), sep="\n\n")


if __name__ == "__main__":
    main()
