"""Text-to-SQL, graded by sqlite. The prompt names no table or column: the model learns them from the errors.

python examples/sql.py > sql.jsonl
golf train task=examples/sql.py:grade data.train_files=sql.jsonl data.max_response_length=40 method=golf_plus \
    actor_rollout_ref.model.path=ibm-granite/granite-4.0-350m data.train_batch_size=8 \
    actor_rollout_ref.actor.ppo_mini_batch_size=2 actor_rollout_ref.actor.optim.lr=5e-6 trainer.total_training_steps=9

The grader gives no `fault_at`. GOLF finds the name that sqlite's message cites.
"""

import json
import random
import re
import sqlite3
from collections import Counter
from itertools import count

COLUMNS = "full_name, office, team, pay, years_old"
OFFICES = ("Oslo", "Lima", "Cairo", "Perth", "Quito", "Turin", "Osaka", "Accra")
TEAMS = ("sales", "legal", "design", "support")
QUESTIONS = {
    "How many employees {}?": "count(*)",
    "What is the average salary of employees who {}?": "avg(pay)",
    "What is the highest salary of employees who {}?": "max(pay)",
    "What is the total salary of employees who {}?": "sum(pay)",
    "What is the lowest age of employees who {}?": "min(years_old)",
    "List the names of employees who {}.": "full_name",
}


def database() -> sqlite3.Connection:
    rng, connection = random.Random(0), sqlite3.connect(":memory:", check_same_thread=False)
    connection.execute(f"create table staff({COLUMNS})")
    for number in range(900):
        person = f"person {number}", rng.choice(OFFICES), rng.choice(TEAMS), rng.randrange(30_000, 90_000)
        connection.execute("insert into staff values (?, ?, ?, ?, ?)", (*person, rng.randrange(20, 65)))
    # A model's query may only read.
    reading = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION)
    connection.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in reading else sqlite3.SQLITE_DENY)
    return connection


DATABASE = database()


def run(query: str) -> Counter:
    ticks = count()
    DATABASE.set_progress_handler(lambda: next(ticks) > 2000, 1000)  # ends a query that would run for long
    return Counter(DATABASE.execute(query))


def grade(prompt: str, response: str, row: dict) -> dict:
    """The score rises with how far the query gets, so that a method without feedback has something to climb."""
    query = re.sub(r"\A\s*```\w*|```\s*\Z", "", response).strip()
    try:
        passed = run(query) == run(row["query"])
    except (sqlite3.Error, sqlite3.Warning, ValueError) as error:
        if "no such table" in str(error):
            score, advice = 0.1, "The only table is staff."
        elif "no such column" in str(error):
            score, advice = 0.3, f"The columns are {COLUMNS}."
        else:
            score, advice = 0.0, "Reply with one SQL query and nothing else."
        return {"score": score, "passed": False, "critique": f"Error: {error}\n{advice}"}
    critique = "Right." if passed else "The query runs, but its result is not what was asked for."
    return {"score": 1.0 if passed else 0.5, "passed": passed, "critique": critique}


def rows(size: int = 1200) -> list[dict]:
    rng, found = random.Random(0), {}
    while len(found) < size:
        office, team, age, pay = rng.choice(OFFICES), rng.choice(TEAMS), rng.randrange(25, 58), rng.randrange(40, 80)
        conditions = {
            f"work in {office}": f"office = '{office}'",
            f"are in the '{team}' department": f"team = '{team}'",
            f"are older than {age}": f"years_old > {age}",
            f"earn less than {pay}000": f"pay < {pay}000",
        }
        question, chosen = rng.choice(list(QUESTIONS)), rng.sample(list(conditions), rng.choice([1, 2, 2]))
        query = f"select {QUESTIONS[question]} from staff where {' and '.join(map(conditions.get, chosen))}"
        found[question.format(" and ".join(chosen))] = query
    system = {"role": "system", "content": "Write one SQLite query for our database, and nothing else."}
    return [{"prompt": [system, {"role": "user", "content": text}], "query": query} for text, query in found.items()]


if __name__ == "__main__":
    print(*map(json.dumps, rows()), sep="\n")
