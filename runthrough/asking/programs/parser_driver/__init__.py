"""What runs in a program's own interpreter, which may be an old one without runthrough.

So it imports only the standard library, and its own modules by their relative names.
"""
