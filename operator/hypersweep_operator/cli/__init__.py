"""The hypersweep command."""
