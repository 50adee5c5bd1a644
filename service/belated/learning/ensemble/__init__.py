"""The default policy: a regression and a network, blended by how well each predicts."""
