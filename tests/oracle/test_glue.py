"""`--task-name` finds each GLUE task's rows, columns, labels and metrics.

A small random model serves: its logits change with any token, so a misread row shows in them.
"""

import pytest

import peer
from glue import COLA, MNLI, MRPC, QNLI, QQP, RTE, SST, STSB, WNLI
from program import EXACT, corebert, logged_steps, predicted_logits
from scores import check_scores

# The published sizes of the train, dev and test sets.
WHOLE_TASKS = {
    COLA: (8551, 1043, 1063),
    MRPC: (3668, 408, 1725),
    RTE: (2490, 277, 3000),
    SST: (67349, 872, 1821),
    STSB: (5749, 1500, 1379),
}


def check_training(task, folder, scratch, report):
    """Takes one step on the task's folder, and checks its loss and the dev scores that follow."""
    start, output = scratch / "start", scratch / "run"
    peer.save_random_classifier(task.labels, start)
    source = {"task_name": task.name, "data_dir": folder}
    summary = corebert("train", model=start, output=output, max_steps=1, **source, **EXACT)

    rows = task.rows(folder / "train.tsv")
    assert (summary["train_rows"], summary["metric"]) == (len(rows), task.metric)
    first_loss = peer.Classifier(start).loss(rows[:32]).item()
    assert logged_steps(output)[0]["loss"] == pytest.approx(first_loss, rel=1e-3)

    trained = peer.Classifier(output)
    dev_files = {"dev": "dev.tsv"}
    if task is MNLI:
        dev_files = {"dev": "dev_matched.tsv", "dev_mismatched": "dev_mismatched.tsv"}
    for part, name in dev_files.items():
        rows = task.rows(folder / name)
        error = check_scores(summary[part], trained.targets(rows), trained.logits(rows))
        report(f"{part} scores (n = {len(rows):,}) differ by at most {error:.1e}")
    return summary


@pytest.mark.parametrize("task", WHOLE_TASKS, ids=lambda task: task.name)
def test_whole_task(task, data, tmp_path, report):
    folder, run = data / "glue" / task.name, tmp_path / "run"
    summary = check_training(task, folder, tmp_path, report)
    ours = predicted_logits(run, folder / "test.tsv")
    assert (summary["train_rows"], summary["dev"]["n"], len(ours)) == WHOLE_TASKS[task]
    report(peer.Classifier(run).check_logits(ours, task.test_rows(folder / "test.tsv")))


@pytest.mark.parametrize("task", [MNLI, QNLI, QQP, WNLI], ids=lambda task: task.name)
def test_sample_of_task(task, data, tmp_path, report):
    """Where the sample has no training file, its dev file stands in."""
    files = {path.name: path for path in (data / "glue/layout-samples" / task.name).iterdir()}
    files.setdefault("train.tsv", files.get("dev.tsv"))
    folder = tmp_path / task.name
    folder.mkdir()
    for name, path in files.items():
        (folder / name).symlink_to(path)
    check_training(task, folder, tmp_path, report)
