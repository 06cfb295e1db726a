kind: tool_calls
description: Whether every call has a name and an object of arguments. Making none passes only if none is expected.
tasks: [tool_use]
compare: form
