kind: tool_calls
description: The share of parameters, on either side, that have the same value in the calls and the reference's.
tasks: [tool_use]
compare: values
