"""The user's corrections: read from the layers, appended to a journal, and looked up by image content."""
