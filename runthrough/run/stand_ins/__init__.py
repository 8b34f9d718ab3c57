"""What differs in a run with stand-ins. Start reading at `StandIns` in `route.py`."""
