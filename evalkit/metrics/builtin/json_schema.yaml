kind: json_schema
description: Whether the response is JSON that fits a schema, given as schema= or in a column.
tasks: [structured_output]
