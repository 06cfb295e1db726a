kind: trajectory
description: Whether the agent made exactly the reference's calls, in its order.
tasks: [agent]
compare: exact
