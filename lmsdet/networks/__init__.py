"""Functional builders: an architecture is a table over shared blocks."""
