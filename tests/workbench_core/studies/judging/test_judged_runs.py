"""One run of a command: its score, its failures, its memory and the processes that it leaves."""

import math
import subprocess
import sys

import pytest
import torch

from tests.support.judged_scripts import PYTHON, wait_until_ended
from workbench_core import InputError, RunFailed, watch
from workbench_core.locations import WATCH_OUT_VARIABLE
from workbench_core.studies.judging.output import LONGEST_LOG_BYTES, RunFiles
from workbench_core.studies.judging.question import commands_question
from workbench_core.studies.judging.runs import measure

MIB = 2**20
PRINT_SCORE = "\nprint('{\"loss\": 1}')"


@pytest.fixture
def files(tmp_path):
    files = RunFiles.unused(tmp_path, "old")
    for log in files.logs:
        log.touch()
    return files


@pytest.fixture
def run(tmp_path):
    def run(source, **choices):
        (tmp_path / "script.py").write_text(source)
        command = f"{PYTHON} -S script.py {{seed}}"
        question = commands_question(command, command, "loss", folder=tmp_path, **choices)
        return measure(question.commands, "new", 3, tmp_path, lambda doing: None)

    return run


@pytest.mark.parametrize(
    ("output", "score"),
    [
        (b'{"val/loss": 9}\n{"val/loss": 2}\n[1]\n{not json}\n{"saved": true}\nDone', 2),
        (b'\xff\xfe\x00\n 50%|##\r{"val/loss": 0.5}\r\n\xff}', 0.5),
        (b'\x1b[32m{"val": {"loss": 1e-3}}\x1b[0m', 0.001),
        (b'{"val/loss": 1}\n' + b'{"a":' * 5000 + b"}", 1),
        (b'{"val/loss": 1}\n{"val/loss": NaN}', math.nan),
        (b'{"val/loss": null}', math.nan),
    ],
    ids=["latest", "bytes", "nested", "deep", "nan", "null"],
)
def test_the_score_is_in_the_last_line_of_json_that_has_it(files, output, score):
    for log in reversed(files.logs):
        log.write_bytes(output)
        assert files.score("val/loss") == pytest.approx(score, nan_ok=True)
        files.error_log.write_text('{"val/loss": 77}')  # Standard output comes first.


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("", "no score. Log 'loss' with tb.watch"),
        ("{'loss': 1}", r"print\(json.dumps"),
        ('{"val/loss": 1}', "Did you mean 'val/loss'"),
        ('{"loss": "tensor(1.)"}', "Report one plain number"),
        ('{"loss": true}', "Report one plain number"),
    ],
)
def test_a_missing_score_is_explained(files, output, message):
    files.output_log.write_text(output)
    with pytest.raises(InputError, match=message):
        files.score("loss")


def test_a_watched_score_comes_first_and_a_fixed_out_is_left_alone(files, tmp_path, monkeypatch):
    monkeypatch.setenv(WATCH_OUT_VARIABLE, str(files.watched_run))
    files.output_log.write_text('{"loss": 9, "printed": 5}')
    for losses in ([4, 3], [2, 1]):
        with watch(torch.nn.Linear(1, 1), out=tmp_path / "mine.h5") as watcher:
            for step, loss in enumerate(losses, 1):
                watcher.log(step, {"loss": loss})
        assert files.score("loss") == losses[-1]
    assert files.score("printed") == 5 and not (tmp_path / "mine.h5").exists()

    with pytest.raises(ZeroDivisionError), watch(torch.nn.Linear(1, 1)) as watcher:
        watcher.log(1, {"loss": 0})
        raise ZeroDivisionError
    with pytest.raises(InputError, match="Its watched run is failed"):
        files.score("loss")


def test_each_attempt_is_told_a_new_place_for_its_watched_run(run, tmp_path):
    for _ in range(2):
        run(f"import os; print(os.environ['{WATCH_OUT_VARIABLE}'])" + PRINT_SCORE)
    for name in ("new-seed-3", "new-seed-3-attempt-2"):
        assert str(tmp_path / f"{name}.h5") in (tmp_path / f"{name}.out.log").read_text()


def test_a_failure_shows_the_last_output_and_asking_for_input_does_not_hang(run, tmp_path):
    with pytest.raises(RunFailed) as failure:
        run("import os; os.write(1, b'epoch 1 \\xff\\x1b]0;title\\x07\\n'); input('Sure? ')")
    message = str(failure.value)
    assert message.startswith("On seed 3, the new command exited with status 1.")
    assert "epoch 1" in message and "EOFError" in message and "\x1b" not in message
    assert "EOFError" in (tmp_path / "new-seed-3.err.log").read_text()


def test_a_huge_log_gives_its_score_and_is_then_cut_to_its_end(run, tmp_path):
    assert run("print('{\"loss\": 2}'); print('step\\n' * 2_000_000)").score == 2
    assert (tmp_path / "new-seed-3.out.log").stat().st_size < LONGEST_LOG_BYTES + 100


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux hands orphans to the supervisor.")
def test_what_a_command_leaves_running_is_ended_and_nothing_else_is(run, tmp_path):
    with subprocess.Popen(["sleep", "100"]) as bystander:
        try:
            run(
                "import subprocess\n"
                "daemon = subprocess.Popen(['sleep', '100'], start_new_session=True)\n"
                "open('pid', 'w').write(str(daemon.pid))" + PRINT_SCORE
            )
            wait_until_ended(int((tmp_path / "pid").read_text()))
            assert bystander.poll() is None
        finally:
            bystander.kill()


@pytest.mark.slow
def test_a_hanging_command_is_killed_at_its_time_limit_even_if_it_ignores_signals(run):
    source = (
        "import os, signal, time\n"
        "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
        "print('waiting in', os.getpid()); time.sleep(100)"
    )
    with pytest.raises(RunFailed, match=r"(?s)time limit of 2 s.*waiting in \d+") as failure:
        run(source, timeout=2)
    wait_until_ended(int(str(failure.value).split()[-1]))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows keeps no peak of an ended process.")
def test_a_short_spike_of_memory_counts_and_this_processs_own_size_does_not(run):
    peak = run("spike = b'x' * (100 * 2**20); del spike" + PRINT_SCORE).peak_bytes
    assert 100 * MIB < peak < 130 * MIB


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux says how pages are shared.")
def test_the_memory_of_workers_adds_up_and_what_they_share_counts_once(run):
    source = """
import os, time
shared = b"x" * (100 * 2**20)
for worker in range(2):
    if os.fork() == 0:
        own = b"y" * (50 * 2**20)
        time.sleep(2.5)
        os._exit(0)
os.wait(), os.wait()
"""
    assert 200 * MIB < run(source + PRINT_SCORE).peak_bytes < 240 * MIB
