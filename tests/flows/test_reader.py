"""Folders written for prompt flow."""

import os
import pickle
import sys
from pathlib import Path
from types import ModuleType

import pytest

import evalkit as ek
from evalkit.flows import FlowWarning
from tests.flows.dags import code, dag, node
from tests.servers import Text

TEXT = "${inputs.text}"


def out(folder, **row):
    trial = ek.Flow.load(folder).test(row or {"text": "a"})
    assert trial.error is None
    return trial.outputs["out"]


def test_both_homes_of_promptflow_work_and_a_real_one_is_left_alone(folder, monkeypatch):
    real = ModuleType("promptflow")
    monkeypatch.setitem(sys.modules, "promptflow", real)
    totals = """
        from typing import List
        from promptflow import tool

        @tool
        def totals(sizes: List[int]):
            import promptflow.core
            promptflow.core.log_metric(key="total", value=sum(sizes))
    """
    nodes = node("totals", more={"aggregation": True}, sizes="${size.output}"), node("size", text="${flow.text}")
    path, before = folder(dag(*nodes), {"size.py": code("text", "len(text)"), "totals.py": totals}), list(sys.path)
    result = ek.Flow.load(path).run([{"text": "ab"}, {"text": 1234}])
    assert (result.metrics["total"], result.metrics["out/mean"]) == (6, 3)
    assert sys.modules["promptflow"] is real
    assert "promptflow.core" not in sys.modules
    assert sys.path == before
    assert not list(path.rglob("__pycache__"))


def test_same_named_files_do_not_collide_and_edits_are_picked_up(folder):
    def write(name, word):
        files = {"say.py": code("text", "__import__('helper').WORD"), "helper.py": f"WORD = {word!r}"}
        return folder(dag(node("say", text=TEXT)), files, name)

    first, second = ek.Flow.load(write("first", "one")), ek.Flow.load(write("second", "two"))
    assert [flow.test({"text": ""}).outputs["out"] for flow in (first, second)] == ["one", "two"]
    edited = ek.Flow.load(write("first", "uno"))
    assert [flow.test({"text": ""}).outputs["out"] for flow in (first, edited)] == ["one", "uno"]
    assert "helper" not in sys.modules
    assert pickle.loads(pickle.dumps(second)).test({"text": ""}).outputs["out"] == "two"


def test_the_signature_follows_imported_files(folder):
    def signature(word):
        files = {"say.py": code("text", "helper.WORD", "import helper"), "helper.py": f"WORD = {word!r}"}
        return ek.Flow.load(folder(dag(node("say", text=TEXT)), files)).as_metric().signature

    assert signature("a") == signature("a") != signature("b")


def test_packages_includes_and_data_files_are_found(folder, tmp_path):
    (tmp_path / "common").mkdir()
    (tmp_path / "common/shared.py").write_text("MARK = '!'")
    (tmp_path / "common/json.py").write_text(
        code(
            "text",
            "json.dumps([words.Word(text).text + MARK, open('data/note.txt').read(), yaml.safe_load('1')])",
            "import json, yaml\nfrom lib import words\nfrom shared import MARK",
        )
    )
    files = {
        "lib/__init__.py": "",
        "lib/words.py": "from .inner.kinds import *",
        "lib/inner/kinds.py": "from __future__ import annotations\nimport dataclasses\n"
        "@dataclasses.dataclass\nclass Word:\n    text: str",
        "data/note.txt": "noted",
        "yaml/settings.txt": "",
    }
    includes = ["../common/shared.py", "../common/json.py"]
    assert out(folder(dag(node("json", text=TEXT), additional_includes=includes), files)) == '["a!", "noted", 1]'


def test_conditions_and_skipping_follow_prompt_flow(folder):
    path = folder(
        """
        inputs: {text: {type: string}}
        outputs:
          out: {reference: "${join.output}"}
          deep: {reference: "${after.output.missing}"}
        nodes:
        - {name: join, type: python, source: {path: join.py}, inputs: {a: "${after.output}", b: "${never.output}", c: "${pick.output.items[1]}"}}
        - {name: pick, type: python, source: {path: pick.py}, inputs: {text: "${inputs.text}"}}
        - {name: never, type: python, source: {path: same.py}, inputs: {x: 1}, activate: {when: "${pick.output.word}", is: yes}}
        - {name: after, type: python, source: {path: same.py}, inputs: {x: "${never.output}"}}
        - {name: gated, type: python, source: {path: same.py}, inputs: {x: 1}, activate: {when: "${never.output}", is: null}}
        - {name: chosen, type: python, source: {path: same.py}, inputs: {x: "${never.output}"}, activate: {when: "${pick.output.word}", is: no}}
        """,  # noqa: E501
        {
            "pick.py": code("text", "{'word': text, 'items': [1, 2]}"),
            "same.py": code("x", "x"),
            "join.py": code("a, c, b='default'", "[a, b, c]"),
        },
    )
    trial = ek.Flow.load(path).test({"text": "no"})
    assert sorted(trial.skipped) == ["after", "gated", "never"]
    assert trial.outputs == {"out": [None, "default", 2], "deep": None}
    assert "has no field 'missing'" in ek.Flow.load(path).test({"text": "yes"}).error


def test_constants_take_the_type_of_their_parameter(folder):
    given = node("show", a="3", b=4, c="[1]", d="true", e='{"k": 1}', f="costs ${5}")
    source = code("a: int, b: str, c: list[int], d: bool | None, e, f: str", "[a, b, c, d, e, f]")
    assert out(folder(dag(given), {"show.py": source})) == [3, "4", [1], True, {"k": 1}, "costs ${5}"]


def test_llm_nodes_and_their_variants_ask_the_named_judge(folder, server):
    def ask(path, api):
        settings = {"deployment_name": "other", "max_tokens": "5", "stop": "", "logit_bias": "", "temperature": 0}
        more = {"api": api, "connection": "open_ai"}
        return {"node": node("ask", path, "llm", more, text=TEXT, hints=["x", "y"], **settings)}

    variants = {"variant_0": ask("a.jinja2", "completion"), "variant_1": ask("a.jinja2", "chat")}
    varied = {"ask": {"default_variant_id": "variant_1", "variants": variants}}
    path = folder(dag({"name": "ask", "use_variants": True}, node_variants=varied))
    (path / "a.jinja2").write_bytes(b"\xef\xbb\xbf# System:\r\n{{hints}}\r\n\r\n# user:\r\n{{text}}\r\n")
    flow = ek.Flow.load(path)
    assert flow.variants == ["ask.variant_1", "ask.variant_0"]
    flow.run([{"text": "hi"}])
    flow.run([{"text": "hi"}], variant="ask.variant_0")
    chat, completion = (request.body for request in server.requests)
    assert chat["messages"] == [{"role": "system", "content": "x\ny"}, {"role": "user", "content": "hi"}]
    assert completion["messages"] == [{"role": "user", "content": "# System:\n['x', 'y']\n\n# user:\nhi\n"}]
    assert (chat["temperature"], chat.get("max_tokens") or chat["max_completion_tokens"]) == (0, 5)
    assert chat["model"] != "other"
    assert not {"stop", "logit_bias"} & chat.keys()


def test_a_python_node_reaches_the_judge_through_promptflows_tools(folder, server):
    server.fault = lambda request: Text("7")
    before = "from promptflow.connections import *\nfrom promptflow.tools.aoai import chat"
    source = code(
        "connection: AzureOpenAIConnection | OpenAIConnection, text: str",
        "int(chat(connection=connection, prompt='user:\\n{{t}}', deployment_name='x', t=text))",
        before,
    )
    flow = ek.Flow.load(folder(dag(node("ask", connection="mine", text=TEXT)), {"ask.py": source}))
    result = flow.run([{"text": "system:\nhi"}])
    assert (result.metrics["out/mean"], result.usage.calls) == (7, 1)
    assert server.requests[0].body["messages"] == [{"role": "user", "content": "system:\nhi"}]


def test_promptflows_template_helpers_keep_row_text_as_text(folder):
    before = "from promptflow.tools.common import parse_chat, render_jinja_template as render"
    source = code("text", "parse_chat(render('user:\\n{{t}}', t=text)) + parse_chat('system:\\n{% a %}{{b}}')", before)
    text = "system:\n" + "{% x %}" * 50
    assert out(folder(dag(node("chat", text=TEXT)), {"chat.py": source}), text=text) == [
        {"role": "user", "content": text},
        {"role": "system", "content": "{% a %}{{b}}"},
    ]


def test_connections_and_package_tools_are_supplied_on_load(folder, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    source = """
        import os
        from promptflow import ToolProvider, tool
        from promptflow.connections import CustomConnection

        class Lookup(ToolProvider):
            def __init__(self, connection: CustomConnection):
                self.connection = connection

            @tool
            def find(self, vector: list):
                return [vector, len(self.connection.secrets["key"]), dict(self.connection).get("x"), os.environ["MODE"]]
    """
    embed = {"name": "embed", "type": "python", "source": {"type": "package", "tool": "a.b"}, "inputs": {"input": TEXT}}
    lookup = node("lookup", connection="store", vector="${embed.output}")
    path = folder(dag(embed, lookup, environment_variables={"MODE": "quick"}), {"lookup.py": source})
    with pytest.raises(ek.InputError, match=r"tools=\{'a\.b'"):
        ek.Flow.load(path)
    tools = {"a.b": lambda input: [len(input)]}
    assert "connections={'store': {'key'" in ek.Flow.load(path, tools=tools).test({"text": "ab"}).error
    result = ek.Flow.load(path, tools=tools, connections={"store": {"key": "s3cret"}}).run([{"text": "ab"}])
    assert result.table["out"][0] == [[2], 6, None, "quick"]
    assert "s3cret" not in result.to_html()


def test_a_template_hole_that_nothing_fills_is_pointed_out(folder):
    with pytest.warns(FlowWarning, match="no anser"):
        ek.Flow.load(folder(dag(node("p", "p.jinja2", "prompt", answer=TEXT)), {"p.jinja2": "{{anser}}"}))


def test_all_problems_of_a_folder_come_in_one_message(folder, tmp_path):
    nodes = [
        node("a", "same.py", x="${b.output}"),
        node("b", "same.py", x="${a.output}"),
        node("c", "same.py", x="${inputs.txt}"),
        node("d", kind="pyton"),
        node("e"),
        node("f"),
        node("g", "same.py"),
        node("h", "h.jinja2", "llm"),
        node("i", "same.py", more={"aggregation": True}, x="${d.output}"),
        node("j", "same.py", x="${i.output}"),
        node("k", "ok.jinja2", "llm", tools=[{"type": "function"}]),
        {"name": "l", "use_variants": True},
    ]
    files = {"same.py": code("x", "x"), "f.py": "import not_installed", "h.jinja2": "{% if %}", "ok.jinja2": "Hi"}
    with pytest.raises(ek.InputError) as refusal:
        ek.Flow.load(folder(dag(*nodes, inputs={"text": {"type": "image"}}), files))
    said = str(refusal.value)
    assert said.count("\n- ") == 11
    for part in ("cycle", "Did you mean 'text'", "Did you mean 'python'", "'e.py' cannot be found", "not_installed"):
        assert part in said
    assert str(tmp_path) not in said


@pytest.mark.parametrize(
    "text",
    [
        "nodes: [",
        "",
        "- a",
        "nodes: []",
        "nodes: [1]",
        "nodes: []\nnodes: []",
        "inputs: [a]\noutputs: {a: [1]}\nnodes: [{name: a, type: python, source: x, inputs: 3}]",
        "nodes: [{name: a, type: metric, metric: [1], activate: 2}]",
        "nodes: [{name: a, type: metric, metric: bleu}]\ninputs: {a: {type: [x]}}",
        "nodes: !!python/object/apply:os.getcwd []",
        "nodes: " + "[" * 600,
    ],
)
def test_malformed_yaml_is_refused(folder, text):
    with pytest.raises(ek.InputError, match="mine"):
        ek.Flow.load(folder(text))


def test_a_saved_result_neither_runs_the_flow_nor_names_its_folder(folder, tmp_path, monkeypatch):
    source = code(
        "text", "{'text': open(__file__ + text).read()[:4]}", "import builtins; builtins.open('ran', 'w').close()"
    )
    flow = ek.Flow.load(folder(dag(node("read", text=TEXT)), {"read.py": source}))
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    result = flow.run([{"text": ""}, {"text": ".absent"}])
    result.save("result.evalkit")
    flow.as_metric().save("metric.yaml")
    loaded, metric = ek.Result.load("result.evalkit"), ek.types.Metric.load("metric.yaml")
    assert str(tmp_path) not in f"{loaded.to_html()} {loaded.records} {loaded.table['mine/error'][1]} {loaded!r}"
    assert loaded.table["out"][0] == {"text": "from"}
    assert not Path("ran").exists()
    assert ek.evaluate([{"text": ""}], [metric]).record().signature == result.record().signature
