"""scikit-learn's faces of the mixtures. Only these modules import scikit-learn."""
