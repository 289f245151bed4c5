"""Tables, job files and the saved format."""
