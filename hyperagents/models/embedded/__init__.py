"""Models that run on this machine, with no key: their files, their conversion and their two runtimes."""
