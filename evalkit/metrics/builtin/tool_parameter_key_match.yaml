kind: tool_calls
description: The share of parameters, on either side, that both the calls and the reference's have.
tasks: [tool_use]
compare: keys
