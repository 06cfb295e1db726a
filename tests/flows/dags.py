"""Short ways to write the data of a flow.dag.yaml."""


def node(name, path=None, kind="python", more=(), **inputs):
    source = {"type": "code", "path": path or f"{name}.py"}
    return {"name": name, "type": kind, "source": source, "inputs": inputs, **dict(more)}


def dag(*nodes, inputs=("text",), **more):
    """A flow whose output `out` is that of its last node."""
    return {
        "inputs": inputs if isinstance(inputs, dict) else {name: {"type": "string"} for name in inputs},
        "outputs": {"out": {"type": "string", "reference": f"${{{nodes[-1]['name']}.output}}"}},
        "nodes": list(nodes),
        **more,
    }


def code(signature, result, before=""):
    return f"from promptflow.core import tool\n{before}\n@tool\ndef work({signature}):\n    return {result}\n"
