"""The parts of scale.py: a control plane, stand-ins for nodes and trials, and what is measured of the operator."""
