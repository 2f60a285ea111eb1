"""Query plans, index advice, workload statistics and health checks."""
