kind: tool_used
description: Whether the agent called one tool, named by tool_name= or by a column.
tasks: [agent]
