"""Types, errors, seeds, the chat format and durable files. It imports no other package of ours."""

VERSION = "0.2.0"
