kind: trials
description: Whether each trial passed, with pass@k and pass^k over a task's repeated trials.
tasks: [agent]
