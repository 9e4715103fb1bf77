"""What the `auto` scheduler and allocator work from: forecasts, and a plan for the pool. See docs/concepts/auto.md."""
