"""The results of a workflow's runs by logical date, which outlive the runs' pruning."""
