"""The default scheduler and allocator, `auto`, with their forecasts and their plan. See docs/concepts/auto.md."""
