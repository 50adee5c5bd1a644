"""What requests, settings, decisions and rewards are. Every other layer shares these."""
