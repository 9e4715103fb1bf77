"""The scale benchmark: the real operator and control plane, under load from stand-ins for nodes and trials."""
