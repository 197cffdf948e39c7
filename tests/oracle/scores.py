"""What scikit-learn and SciPy make of some logits, under the names that corebert uses."""

from scipy import special, stats
from sklearn import metrics


def regression_scores(targets, values):
    return {
        "loss": metrics.mean_squared_error(targets, values),
        "pearson": stats.pearsonr(targets, values).statistic,
        "spearman": stats.spearmanr(targets, values).statistic,
    }


def classification_scores(targets, logits):
    classes, chosen = range(logits.shape[1]), logits.argmax(axis=1)
    scores = {
        "loss": metrics.log_loss(targets, special.softmax(logits, axis=1), labels=classes),
        "accuracy": metrics.accuracy_score(targets, chosen),
        "macro_f1": metrics.f1_score(targets, chosen, average="macro"),
    }
    if len(targets) > 1:
        scores["mcc"] = metrics.matthews_corrcoef(targets, chosen)
    if len(classes) == 2:
        scores["f1"] = metrics.f1_score(targets, chosen)
    if len(classes) > 3:
        scores["hits_at_k"] = metrics.top_k_accuracy_score(targets, logits, k=3, labels=classes)
    return scores


def check_scores(ours, targets, logits):
    """Holds a metrics object to the scores of [rows, outputs] logits. Returns the worst error."""
    targets, logits = targets.numpy(), logits.double().numpy()
    if logits.shape[1] == 1:
        theirs = regression_scores(targets, logits[:, 0])
    else:
        theirs = classification_scores(targets, logits)
    assert ours["n"] == len(targets)
    errors = {key: abs(ours[key] - theirs[key]) for key in theirs}
    assert all(error <= 1e-5 for error in errors.values()), (ours, theirs)
    return max(errors.values())
