from evalkit.flows import tool


@tool
def line_process(groundtruth: str, prediction: str) -> bool:
    """Runs once for each row. A number or a bool becomes a metric with an interval; a text stays a column."""
    return prediction == groundtruth
