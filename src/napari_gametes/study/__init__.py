"""Many pictures, whatever the gamete: the results folder, corrections, batch runs, review and the report."""
