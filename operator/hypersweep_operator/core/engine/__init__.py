"""The rules that turn observations into records, whatever the policies."""
