"""Studies of many images, for either gamete: batch runs, results folders, corrections, reviews and the report."""
