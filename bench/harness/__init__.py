"""Runs Forebay and its peers on the same work, and compares them."""
