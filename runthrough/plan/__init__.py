"""Page -> Walkthrough: its steps, the choices that it offers, and the routes through them."""
