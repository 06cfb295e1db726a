kind: regex
description: Whether the response matches a regular expression, given as pattern= or in a column.
tasks: [structured_output]
