"""Readers for the files that people and their scripts write."""
