"""The machine learning that both analyses share: HOG, PCA, the SVM, networks and model files."""
