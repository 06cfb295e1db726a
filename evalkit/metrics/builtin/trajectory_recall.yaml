kind: trajectory
description: The share of the reference's calls that the agent made.
tasks: [agent]
compare: recall
