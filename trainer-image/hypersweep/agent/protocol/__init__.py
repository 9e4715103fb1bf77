"""How the agent talks to the operator and to the script. See docs/reference/protocol.md."""
