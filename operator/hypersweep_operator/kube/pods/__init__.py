"""A sweep's workers as pods: building them, keeping them as the core wants, and reading their status."""
