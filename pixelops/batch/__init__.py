"""Many files through a filter: folders, names, the pipeline and the cluster."""
