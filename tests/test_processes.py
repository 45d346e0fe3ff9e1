import os
from functools import partial

import pytest

from scoregauge.core import processes


@pytest.fixture(autouse=True)
def allow_two_processes(monkeypatch):
    monkeypatch.setattr(processes, "_get_process_count", lambda: 2)


def write_process_id(path):
    path.write_text(str(os.getpid()))


def test_jobs_are_divided_between_processes(tmp_path):
    paths = [tmp_path / f"{index}.txt" for index in range(5)]
    processes.run_jobs([partial(write_process_id, path) for path in paths], "Writing")
    assert [path.read_text() == str(os.getpid()) for path in paths] == [True] * 2 + [False] * 3


def test_error_of_a_background_job_is_raised_in_the_parent(tmp_path):
    job = partial(write_process_id, tmp_path / "absent" / "file.txt")
    with pytest.raises(FileNotFoundError), processes.run_in_background(job):
        pass


def test_job_of_a_killed_child_is_repeated(tmp_path):
    parent_id = os.getpid()

    def write_unless_child():
        if os.getpid() != parent_id:
            os.kill(os.getpid(), 9)
        write_process_id(tmp_path / "file.txt")

    with processes.run_in_background(write_unless_child):
        pass
    assert (tmp_path / "file.txt").read_text() == str(parent_id)
