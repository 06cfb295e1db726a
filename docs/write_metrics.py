"""Rewrites the part of metrics.md that lists the catalogue: python docs/write_metrics.py"""

from pathlib import Path

import evalkit as ek
from evalkit.metrics.judged import JudgedMetric

PAGE = Path(__file__).with_name("metrics.md")
MARK = "<!-- write_metrics.py writes what follows from the catalogue. -->"
SECTIONS = {
    "Checklists": ["checklist"],
    "Claims": ["claims"],
    "Ratings": ["rating"],
    "Pairwise": ["pairwise"],
    "Tool calls and trajectories": ["tool_calls", "trajectory", "tool_used", "trials"],
    "Everyday checks": ["contains", "regex", "numeric", "json", "json_schema"],
}


def page():
    catalog = ek.metrics.catalog()
    bundles, metrics = catalog.query("kind == 'bundle'"), catalog.query("kind != 'bundle'")
    sections = {title: metrics[metrics["kind"].isin(kinds)] for title, kinds in SECTIONS.items()}
    sections["Overlap with a reference"] = metrics[~metrics["kind"].isin(sum(SECTIONS.values(), []))]  # noqa: RUF017
    lines = [PAGE.read_text("utf-8").partition(MARK)[0] + MARK]
    for title, rows in sections.items():
        lines += ["", f"## {title}", "", "| Metric | Measures | Needs | Scale |", "|---|---|---|---|"]
        lines += [f"| `{row.name}` | {row.description} | {inputs(row)} | {row.scale} |" for row in rows.itertuples()]
    lines += ["", "## Bundles", "", "| Bundle | Measures | Metrics |", "|---|---|---|"]
    lines += [f"| `{row.name}` | {row.description} | {code(row.members)} |" for row in bundles.itertuples()]
    return "\n".join(lines) + "\n"


def inputs(row):
    metric = ek.types.Metric(name=row.name)
    either = metric.needs_one_of if isinstance(metric, JudgedMetric) else ()
    optional = [name for name in row.optional_inputs if name not in either]
    needed = ", ".join(filter(None, [code(row.inputs), code(either, " or ")]))
    return f"{needed} ({', '.join(optional)})" if optional else needed


def code(names, separator=", "):
    return separator.join(f"`{name}`" for name in names)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
