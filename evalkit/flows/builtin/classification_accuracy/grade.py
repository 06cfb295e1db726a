from evalkit.flows import tool


@tool
def grade(groundtruth: str, prediction: str) -> dict[str, object]:
    """Classes are compared without regard to case or to the space around them."""
    truth, predicted = groundtruth.strip().casefold(), prediction.strip().casefold()
    return {"truth": truth, "prediction": predicted, "correct": truth == predicted}
