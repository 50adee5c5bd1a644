"""How often a comparison of arms is wrong, and how often it finds a real difference."""
