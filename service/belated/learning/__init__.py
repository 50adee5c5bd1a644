"""From a log of decisions and rewards to a model. Only this package imports torch."""
