"""How models and wake-ups travel between the learner and the API. Nothing here is durable."""
