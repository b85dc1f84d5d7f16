"""What commands give back. The dump of each is what `--json` prints, and what the HTTP API sends."""
