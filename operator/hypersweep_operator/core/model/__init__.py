"""A sweep as data: its records, the state that they add up to, and what follows from that state. It decides nothing."""
