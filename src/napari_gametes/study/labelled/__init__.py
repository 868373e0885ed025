"""The cells that a person gave a class, which gather in a protocol across days and folders."""
