"""The workflow for still images, which sperm and oocytes share."""
