"""The largest inputs that are accepted. Each is far above real use, and is checked before the input is read."""

MB = 1024 * 1024

FILE_BYTES = 64 * MB  # the config, a report, or one target
TARGET_CHARS = 1_000_000  # of text, in all of a run's targets
FOLDER_CHARS = 5_000_000  # the same, where one of them is a folder
TARGET_FILES = 2000
MUTATOR_BYTES = 1 * MB
TABLE_BYTES = 256 * MB  # a task file, or a harness's predictions
TASKS = 100_000  # in one list
FIELD_CHARS = 16_000_000  # in one field of a CSV
TRANSCRIPT_LINE_BYTES = 8 * MB  # a longer one is passed over
MESSAGE_BYTES = 32 * MB  # a request to a model, or its reply
REQUEST_BYTES = 64 * 1024  # a request to the service
CLUSTER_BYTES = 512 * MB  # all the files that go to a cluster's workers
PATTERN_SECONDS = 2.0  # of processor time, to match one of a user's regular expressions
MERGED_CELLS = 200_000  # in a workbook
LOG_BYTES = 8 * MB  # of one program's output that is kept in its job's log
