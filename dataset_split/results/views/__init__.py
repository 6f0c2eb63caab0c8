"""A split as people see it: the summary, the fold diagram and the HTML report."""
