"""The two ways to run a network, behind the seam in `base.py`."""
