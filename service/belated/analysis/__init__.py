"""Every reported number: lift, off-policy estimates, summaries and findings."""
