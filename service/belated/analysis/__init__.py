"""Every reported number: lift, off-policy estimates, reports on arms and delays, and findings.

Most reports come from a `summary` of the log, so that they outlive retention and need no scan.

It may import `store`, `engine`, `learning` and the packages below those.
"""
