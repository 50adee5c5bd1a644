"""The measurements behind the docs' figures. Run each as `python -m benchmarks.NAME`.

`servers`, `cluster`, `load` and `calls` measure nothing: they start and drive real processes, for
the tests too. It may import any other package but `tests`.
"""
