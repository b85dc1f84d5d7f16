"""Domains that need no scripts."""
