"""Pictures of datasets, jobs and models. Each is first a `Chart` of plain numbers, then drawn."""
