"""Delayed NeuralUCB and NeuralTS, after Moghimi, Jose and Moothedath."""
