"""Improves the prompts in a git repository, and tells you to ship only what it can prove.

The public surface is the command line and the files that it reads and writes. The modules here are internal.
"""

__version__ = "0.1.0"
