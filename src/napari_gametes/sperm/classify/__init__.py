"""Judge heads: by their deviation, or by a learned classifier."""
