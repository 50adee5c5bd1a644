"""JSON to vectors. The vocabulary and the scales travel in the snapshot."""
