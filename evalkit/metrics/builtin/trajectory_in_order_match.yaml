kind: trajectory
description: Whether the reference's calls were all made in order, with any others between them.
tasks: [agent]
compare: in_order
