"""Where files live and where work runs: disk or object store, threads or a cluster."""
