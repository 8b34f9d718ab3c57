"""A filter in front of the Docker daemon, which shows a route only what that route has made.

Start reading at `Filter` in `filter.py`, and at the table in `endpoints.py`.
"""
