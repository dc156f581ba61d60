"""Models and recordings, seeded or synthesized, for the benchmarks and the tests."""
