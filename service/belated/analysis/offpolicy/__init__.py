"""What another policy would have earned on logged traffic."""
