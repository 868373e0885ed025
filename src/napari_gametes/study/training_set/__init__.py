"""A protocol's training set: the cells that the user has given a class, on any day and in any folder."""
