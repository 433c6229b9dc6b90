"""The fractal classifier, and the autoencoders that can lend it their first layers."""
