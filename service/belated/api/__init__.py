"""HTTP and nothing else: routes, keys, errors and metrics. Start at `app`.

It may import `serving`, `analysis` and the packages below those, but never torch.
"""
