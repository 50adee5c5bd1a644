class SimulationError(Exception):
    """Something the user can put right. The message says how."""
