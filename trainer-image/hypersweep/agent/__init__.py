"""The agent: a worker's first process, which runs attempts on the operator's orders. See docs/reference/protocol.md."""
