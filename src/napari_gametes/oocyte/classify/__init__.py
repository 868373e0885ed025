"""The polar body classifier, and the sample library that it learns from."""
