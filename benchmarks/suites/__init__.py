"""Each suite has `jobs(bench)`, which gives the rows that it would measure."""
