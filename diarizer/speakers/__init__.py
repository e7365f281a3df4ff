"""The speaker models that the clustering loop runs on."""
