"""What a snapshot holds, and how it scores arms. NumPy only."""
