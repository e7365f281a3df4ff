"""When somebody speaks: finding speech, and cutting labelled frames into turns."""
