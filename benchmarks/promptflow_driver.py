"""Runs one flow on the real prompt flow, in its own environment, for `flows.py`. Prints one line of JSON.

python promptflow_driver.py FLOW DATA MAPPING_JSON BASE_URL
"""

import json
import sys
import time


def main(flow, data, mapping, base_url):
    from promptflow.client import PFClient
    from promptflow.entities import OpenAIConnection

    client = PFClient()
    client.connections.create_or_update(OpenAIConnection(name="open_ai_connection", api_key="dummy", base_url=base_url))
    started = time.perf_counter()
    run = client.run(flow, data=data, column_mapping=json.loads(mapping))
    metrics = client.get_metrics(run)
    details = client.get_details(run, all_results=True)
    seconds = time.perf_counter() - started
    details = details.sort_values("inputs.line_number")
    outputs = {name[8:]: details[name].tolist() for name in details if name.startswith("outputs.")}
    print("\n" + json.dumps({"seconds": seconds, "metrics": metrics, "outputs": outputs}))


if __name__ == "__main__":
    main(*sys.argv[1:])
