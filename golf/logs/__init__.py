"""Learning from logs of replies, with what users or reviewers said about them."""
