"""Who may call the operator: its certificate, and the checks of callers' tokens."""
