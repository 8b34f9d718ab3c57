"""Tiny models that stand in for those of the hub, and a hub on loopback that serves them.

Start reading at `build` in `building.py`. Only this package needs the extra `stand-ins`.
"""

SENTENCE = "This tiny model only stands in for the real one"
# The hidden sizes that a stand-in may have. 4-bit quantizers need 128 with their usual settings.
WIDTHS = (128, 64, 32)
