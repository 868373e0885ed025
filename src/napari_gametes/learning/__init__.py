"""HOG, PCA, SVM, networks and model files: what both analyses share."""
