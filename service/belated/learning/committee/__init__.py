"""The default policy: a regression and a network, weighted by how well each predicts."""
