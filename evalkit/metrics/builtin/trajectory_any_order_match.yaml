kind: trajectory
description: Whether the reference's calls were all made, in any order and among any others.
tasks: [agent]
compare: any_order
