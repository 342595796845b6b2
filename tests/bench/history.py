"""Times `farside jobs` on a history of 100 records and on one of 100,000."""

import os
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing

from farside.v1 import admin_pb2  # type: ignore
from processes import FARSIDE, Process, output

#: Each lists the same 10 jobs of either history.
QUESTIONS = ["--failed --since 7d", "--all --owner rare", "--all --name rare-*"]


def _write(folder: str, count: int) -> None:
    """In the first schema, which the service migrates. The oldest 10 are those that are asked
    for."""
    with closing(sqlite3.connect(f"{folder}/history.db")) as database, database:
        database.executescript(
            "PRAGMA user_version = 1; CREATE TABLE jobs (id INTEGER PRIMARY KEY AUTOINCREMENT,"
            " name TEXT NOT NULL, attempt INTEGER NOT NULL, record BLOB NOT NULL,"
            " UNIQUE (name, attempt))")
        for number in range(count):
            owner, state = ("rare", "FAILED") if number < 10 else ("usual", "FINISHED")
            end = {"seconds": int(time.time()) - count + number}
            record = admin_pb2.JobRecord(job={
                "name": f"{owner}-{number}", "attempt": 1, "owner": owner, "start_time": end,
                "end_time": end, "state": f"JOB_STATE_{state}"})
            database.execute("INSERT INTO jobs VALUES (NULL, ?, 1, ?)",
                             (record.job.name, record.SerializeToString()))


def _times(count: int, rounds: int) -> list[float]:
    os.environ.setdefault("FARSIDE_TOKEN", "the-long-token-of-the-benchmark-0123456789")
    with tempfile.TemporaryDirectory() as folder:
        _write(folder, count)
        with closing(Process(FARSIDE, "control", "--state-dir", folder, "--keep-jobs", count,
                             "--listen", "127.0.0.1:0")) as service:
            control = service.says(r"listening on (\S+)")

            def ask(question: str) -> float:
                start = time.perf_counter()
                table = output(FARSIDE, "jobs", "--control", control, *question.split())
                assert table.count("rare-") == 10
                return time.perf_counter() - start

            return [statistics.median(ask(question) for _ in range(3 * rounds))
                    for question in QUESTIONS]


def show_history(rounds: int) -> None:
    print("| `farside jobs` | Among 100 | Among 100,000 |\n|---|---|---|")
    for question, few, many in zip(QUESTIONS, _times(100, rounds), _times(100_000, rounds)):
        print(f"| `{question}` | {1000 * few:.0f} ms | {1000 * many:.0f} ms |")
