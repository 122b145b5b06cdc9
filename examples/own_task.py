"""A task of your own: write one short sentence that uses a given word.

golf train task=examples/own_task.py:grade data.train_files=examples/own_task.jsonl
"""

import re


def grade(prompt: str, response: str, row: dict) -> tuple[float, str]:
    """Returns a score and a critique. `row` holds every column of the data file."""
    words = re.findall(r"[\w']+", response.lower())
    faults = []
    if row["word"] not in words:
        faults.append(f'The word "{row["word"]}" is missing. Use it.')
    if not 4 <= len(words) <= int(row["max_words"]):  # a CSV file gives text
        faults.append(f"The answer has {len(words)} words. Use 4 to {row['max_words']}.")
    if not response.rstrip(' \n"').endswith((".", "!")):
        faults.append("The sentence is not finished. End it with a full stop.")
    # The model reads the critique when it tries again, so say what to change.
    return (0.0, " ".join(faults)) if faults else (1.0, "Well done.")
