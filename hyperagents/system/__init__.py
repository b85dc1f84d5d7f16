"""The only code that runs git, or starts and ends programs."""
