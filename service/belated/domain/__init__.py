"""Plain data and its rules: requests, settings, policies, decisions, rewards and errors.

It may import only `exploration`, whose rules the policies name.
"""
