"""One batch's gradients on real models: fp32 against PyTorch, and bf16 and int8 against fp32."""

import json
import math

import torch
from safetensors.torch import load_file

from glue import RTE, SST
from peer import BASE, SMALL, Classifier, tolerance_used
from program import run


def write_batch(classifier, rows, path):
    """In the format of tests/golden/batch.h."""
    encoded = classifier.encode(rows)
    batch = []
    for row, target in enumerate(classifier.targets(rows).tolist()):
        is_token = encoded["attention_mask"][row].bool()
        ids, types = (
            encoded[key][row][is_token].tolist() for key in ("input_ids", "token_type_ids")
        )
        batch.append({"ids": ids, "first_length": types.count(0), "target": target})
    path.write_text(json.dumps({"batch": batch}))
    return path


def our_gradients(folder, batch, precision):
    output = batch.with_name(f"{precision}.safetensors")
    run("tests/bin/write_gradients", folder, batch, precision, output)
    return load_file(output)


def dot(a, b):
    return torch.dot(a.double().flatten(), b.double().flatten()).item()


def cosine(a, b, names):
    ab, aa, bb = (sum(dot(x[name], y[name]) for name in names) for x, y in [(a, b), (a, a), (b, b)])
    return ab / math.sqrt(aa * bb)


def test_every_gradient_tensor(data, classifier_folder, tmp_path, report):
    folder = classifier_folder(SMALL, RTE)
    peer = Classifier(folder)
    rows = RTE.rows(data / "glue/RTE/train.tsv")[:16]  # more tokens than one micro-batch takes
    ours = our_gradients(folder, write_batch(peer, rows, tmp_path / "batch.json"), "fp32")
    peer.model.double()
    peer.loss(rows).backward()
    theirs = {name: weight.grad for name, weight in peer.weights.items()}
    share = tolerance_used(ours, theirs)
    worst = max(share, key=share.get)
    report(f"the worst of {len(share)} tensors, {worst}, uses {share[worst]:.1%} of its tolerance")
    assert [name for name in share if not share[name] <= 1] == []


def test_bf16_gradients(data, classifier_folder, tmp_path, report):
    folder = classifier_folder(BASE, SST)
    rows = SST.rows(data / "glue/SST-2/train.tsv")[:4]  # few, as bf16 may run in plain C
    batch = write_batch(Classifier(folder), rows, tmp_path / "batch.json")
    fp32, bf16 = (our_gradients(folder, batch, precision) for precision in ("fp32", "bf16"))
    whole = cosine(fp32, bf16, fp32.keys())
    least = min(cosine(fp32, bf16, [name]) for name in fp32 if fp32[name].ndim == 2)
    report(f"cosine with fp32 {whole:.5f}; the least for one matrix {least:.5f}")
    assert whole >= 0.99
    assert not torch.equal(fp32["classifier.weight"], bf16["classifier.weight"])


def test_int8_gradients(data, classifier_folder, tmp_path, report):
    folder = classifier_folder(SMALL, SST)
    rows = SST.rows(data / "glue/SST-2/train.tsv")[:16]
    batch = write_batch(Classifier(folder), rows, tmp_path / "batch.json")
    fp32, int8 = (our_gradients(folder, batch, precision) for precision in ("fp32", "int8"))
    matrices = [name for name in fp32 if fp32[name].ndim == 2 and ".layer." in name]
    whole = cosine(fp32, int8, matrices)
    least = min(cosine(fp32, int8, [name]) for name in matrices)
    report(f"cosine with fp32 {whole:.5f}; the least for one matrix {least:.5f}")
    assert 0.99 <= whole < 0.99999
