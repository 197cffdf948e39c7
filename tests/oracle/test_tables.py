"""The csv-spectrum cases, read by `predict` and written back."""

import csv
import json

from program import json_lines, run


def test_csv_spectrum(data, tmp_path, report):
    model, rows = tmp_path / "model", tmp_path / "rows.csv"
    rows.write_text("text,label\na,0\nb,1\n")
    run("corebert", "train", model="scratch:tiny", train=rows, max_steps=0, output=model)
    cases = sorted((data / "csv-spectrum/csvs").glob("*.csv"))
    assert len(cases) >= 11
    for case in cases:
        wanted = json.loads((data / "csv-spectrum/json" / f"{case.stem}.json").read_bytes())
        for ending in ("jsonl", "csv"):
            output = tmp_path / f"{case.stem}.{ending}"
            run("corebert", "predict", model=model, data=case, text=1, output=output)
            with output.open(encoding="utf-8", newline="") as file:
                got = json_lines(file.read()) if ending == "jsonl" else list(csv.DictReader(file))
            assert [{key: row.get(key) for key in wanted[0]} for row in got] == wanted, case.name
    report(f"{len(cases)} cases read right")
