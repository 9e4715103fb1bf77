"""The agent's two conversations: with the operator, and with the script. See docs/reference/protocol.md."""
