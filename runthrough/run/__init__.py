"""Route -> RouteResult: running a page's blocks as its reader would."""
