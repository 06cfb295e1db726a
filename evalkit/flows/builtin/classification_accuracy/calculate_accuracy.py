from collections import Counter
from statistics import fmean

from evalkit.flows import log_metric, tool

OTHER = "(other)"


@tool
def calculate_accuracy(truths: list[str], predictions: list[str]) -> None:
    """The classes are those of the true labels. Any other prediction is wrong, and is counted under OTHER."""
    support = Counter(truths)
    predictions = [each if each in support else OTHER for each in predictions]
    chosen, pairs = Counter(predictions), Counter(zip(truths, predictions, strict=True))
    f1 = {label: 2 * pairs[label, label] / (support[label] + chosen[label]) for label in sorted(support)}

    log_metric("accuracy", sum(pairs[label, label] for label in support) / len(truths))
    log_metric("macro_f1", fmean(f1.values()))
    # Names with [brackets] are shown as tables.
    for label in f1:
        if chosen[label]:  # A class that was never predicted has no precision.
            log_metric(f"precision[{label}]", pairs[label, label] / chosen[label])
        log_metric(f"recall[{label}]", pairs[label, label] / support[label])
        log_metric(f"f1[{label}]", f1[label])
        log_metric(f"support[{label}]", support[label])
    for (truth, predicted), count in sorted(pairs.items()):
        log_metric(f"confusion[{truth}][{predicted}]", count)
