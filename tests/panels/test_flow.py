from playwright.sync_api import expect

import evalkit as ek

SETUP = """
import evalkit as ek
data = [{"text": f"<b>{n}</b>", "label": "ab"[n % 2]} for n in range(20)]
def guess(text: str):
    return 1 // 0 if text == "<b>17</b>" else "a"
run = ek.Flow([guess]).run(data)
"""


def test_a_gallery_flow_is_mapped_run_cloned_edited_and_run_again(notebook):
    opened = notebook(SETUP, "panel = ek.panels.FlowPanel(run=run)\npanel")
    panel = opened.output(1).locator(".ek-panel")
    run = panel.get_by_role("button", name="Run", exact=True)
    expect(panel.locator(".ek-node")).to_have_count(5)
    expect(panel.get_by_text("The true class.")).to_be_visible()
    panel.get_by_role("button", name="Hide descriptions").click()
    expect(panel.get_by_text("The true class.")).to_be_hidden()
    run.click()
    expect(panel).to_contain_text("Choose where groundtruth and prediction should come from.")

    panel.get_by_label("groundtruth", exact=True).select_option(label="${run.inputs.label}")
    panel.get_by_label("prediction", exact=True).select_option(label="${run.outputs.guess}")
    run.click()
    expect(panel).to_contain_text("0.526 (1 failed)")
    expect(panel.locator(".ek-grid").last).to_contain_text("confusion")
    panel.get_by_role("tab", name="Outputs").click()
    expect(panel).to_contain_text("Rows 1 to 15 of 20")
    panel.get_by_role("button", name="Show the 1 failed row").click()
    expect(panel).to_contain_text("Node 'guess' raised ZeroDivisionError")

    panel.get_by_role("button", name="Clone to edit").click()
    expect(panel).to_contain_text("Cloned into the folder classification_accuracy")
    file = opened.folder / "classification_accuracy/calculate_accuracy.py"
    file.write_text(file.read_text().replace('"macro_f1"', '"my_own_figure"'))
    run.click()
    panel.get_by_role("tab", name="Metrics").click()
    expect(panel).to_contain_text("my_own_figure")
    assert opened.python("print(panel.result.metrics['accuracy/failed'])") == "1"


def test_the_users_flows_are_listed_but_not_run_and_a_broken_one_says_why():
    folder = ek.flows.clone("blank", "mine")
    (folder / "aggregate.py").write_text("open('ran', 'w').close()")
    ek.panels.FlowPanel(ek.example("tickets"))
    assert not (folder.parent / "ran").exists()
    assert "must define one function" in ek.panels.FlowPanel(ek.example("tickets"), flow=folder).problem.html
