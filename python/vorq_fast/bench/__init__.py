"""Workloads and timing, for `vorq-fast bench` and the project's benchmarks."""
