"""What an API process does around the engine: it resolves a request, and commits the result.

`service` puts together the three services (`decisions`, `rewards` and `syncs`) and what they share:
caches of bandits and models, batching, and limits on the work in hand. It knows nothing of HTTP.
It may import `store`, `snapshots`, `config`, `engine` and what is below those, but never torch.
"""
