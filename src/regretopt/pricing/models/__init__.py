"""Market models and their simulation schemes."""
