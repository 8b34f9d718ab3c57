"""Secrets are kept out of every report. Start reading at `Secrets` in `masking.py`."""
