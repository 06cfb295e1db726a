kind: json
description: Whether the response is JSON and nothing else.
tasks: [structured_output]
