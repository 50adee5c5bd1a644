"""Resolve and commit around the engine; batching; caches."""
