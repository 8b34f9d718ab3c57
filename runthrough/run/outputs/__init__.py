"""This package compares what a page shows with what its commands printed."""
