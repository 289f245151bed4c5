"""Feature maps, shared by learning and pricing."""
