"""The HTTP service. It scores snapshots and appends to the log, and never trains."""
