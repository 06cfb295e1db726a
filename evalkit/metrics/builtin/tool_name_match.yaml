kind: tool_calls
description: Whether the same tools were called as in the reference, as often, in any order.
tasks: [tool_use]
compare: names
