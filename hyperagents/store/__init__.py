"""What is kept on disk: journals, blobs, the ledger and the cache."""
