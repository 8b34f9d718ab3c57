"""Invocation -> Effects. All that is known of one product stands in `products/`."""
