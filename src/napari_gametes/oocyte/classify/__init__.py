"""The classifiers of polar bodies and of whole oocytes, their training, and the sample library of patches."""
