"""A sandbox in which a page sees the machine, and whatever it changes there is thrown away.

The runner stays outside, and begins at `start`. `contents` plans what the page sees, and `mounts`
lays an overlay over each of those folders and starts bubblewrap. `init` is the first process
inside, and starts the page's shells for `children`.
"""
