import random

import numpy as np
import pandas as pd
import pytest

import evalkit as ek
from evalkit.flows.drawing import draw


@pytest.mark.parametrize("name", ek.flows.gallery()["name"])
def test_every_gallery_flow_clones_and_runs(server, name):
    flow = ek.Flow.load(ek.flows.clone(name))
    rows = ek.example("rag")[:3].assign(reference="Within 30 days.", groundtruth="a")
    mapping = {"prediction": "${data.response}"} if "prediction" in flow.inputs else {}
    result = flow.run(rows, column_mapping=mapping)
    result.check()
    assert result.figures["candidate_1"]
    assert all(each.description for each in flow.inputs.values())


def test_classification_figures_agree_with_a_cross_table():
    dice = random.Random(0)
    rows = pd.DataFrame({"groundtruth": dice.choices("abc", k=300), "prediction": dice.choices("ABCz", k=300)})
    result = ek.Flow.load("gallery:classification_accuracy").run(rows)
    table = pd.crosstab(rows["groundtruth"], rows["prediction"]).to_numpy()
    precision, recall = table.diagonal() / table.sum(0)[:3], table.diagonal() / table.sum(1)
    metrics = result.metrics
    assert metrics["accuracy"] == pytest.approx(table.trace() / 300) == metrics["correct/mean"]
    assert metrics["macro_f1"] == pytest.approx(np.mean(2 / (1 / precision + 1 / recall)))
    assert [metrics[f"precision[{label}]"] for label in "abc"] == pytest.approx(precision)
    assert [metrics[f"recall[{label}]"] for label in "abc"] == pytest.approx(recall)
    assert [[metrics[f"confusion[{a}][{b}]"] for b in [*"abc", "(other)"]] for a in "abc"] == table.tolist()


def test_a_clone_is_the_users_to_edit_and_is_never_overwritten():
    folder = ek.flows.clone("blank", "flows/mine")
    file = folder / "line_process.py"
    file.write_text(file.read_text().replace("==", "!="))
    with pytest.raises(ek.InputError, match="exists"):
        ek.flows.clone("blank", folder)
    assert ek.flows.find() == [folder]
    assert ek.Flow.load(folder).run([{"groundtruth": "a", "prediction": "b"}]).metrics["match_rate"] == 1


@pytest.mark.parametrize("seed", range(10))
def test_a_drawn_graph_has_every_node_and_no_two_boxes_overlap(seed):
    dice, nodes = random.Random(seed), []
    for number in range(12):
        sources = ["${inputs.x}", "${inputs.y}", *(f"${{{node.name}.output}}" for node in nodes)]
        inputs = {f"p{n}": source for n, source in enumerate(dice.sample(sources, 2))}
        nodes.append(ek.flows.Node(lambda **_: 1, f"n{number}", inputs=inputs))
    boxes = draw(ek.Flow(nodes).graph)["boxes"]
    assert {box.name for box in boxes if box.kind == "python"} == {node.name for node in nodes}
    for a in boxes:
        assert all(b is a or b.x != a.x or b.y >= a.y + a.height or a.y >= b.y + b.height for b in boxes)
        assert all(source.x + source.width < a.x for source, _ in a.sources)
