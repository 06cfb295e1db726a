kind: trajectory
description: The share of the agent's calls that the reference has.
tasks: [agent]
compare: precision
