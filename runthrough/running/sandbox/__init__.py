"""A sandbox in which a page sees the machine, and whatever it changes there is thrown away.

The runner stays outside. `start` plans what the page sees, `mounts` lays an overlay over each of
those folders and becomes bubblewrap, and `init` is the first process inside, which starts the
page's shells for `children`. It guards against mistakes, not against malice.
"""
