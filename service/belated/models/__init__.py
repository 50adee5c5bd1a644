"""What a snapshot holds, and how it scores arms. Start at `snapshot`.

It may import `features`, `domain` and `exploration`, and never torch: API processes load it.
"""
