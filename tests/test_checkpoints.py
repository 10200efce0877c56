"""`wall` and `cpu` save as they go, and the number of functions has a limit."""

import pytest
from support import profile_program

pytestmark = pytest.mark.every_python

# `save` has the heartbeat take a checkpoint at its next tick, and waits until that is in the file.
SAVE = """
    import glob, os, sys, threading, time
    def checkpoints():
        with open(glob.glob(f".tbprof/*/{os.getpid()}-*.jsonl")[0]) as file:
            return sum('"stacks"' in line[:20] and line.endswith("\\n") for line in file)
    def save():
        before = checkpoints()
        sys._tbprof.running_session().engine._saved_at = 0
        while checkpoints() == before:
            time.sleep(0.02)
"""


@pytest.mark.parametrize(("mode", "ending"), [("wall", "os.kill(os.getpid(), 9)"), ("cpu", "pass")])
def test_counts_are_exact_across_checkpoints_and_after_a_kill(mode, ending, tmp_path):
    source = f"""{SAVE}
    def leaf(): pass
    def idle(): threading.Event().wait()
    def descend(depth):
        leaf()
        descend(depth - 1) if depth else save()
    def main():
        threading.Thread(target=idle, daemon=True).start()
        descend(2)
        descend(3)
        {ending}
    main()
    """
    report = profile_program(mode, tmp_path, source, check=False).report()
    assert [report.calls(name) for name in ("main", "idle", "descend", "leaf", "save")] == [1, 1, 7, 7, 2]
    assert report.function("descend")["primitive_calls"] == 2
    assert report.function("main")["cumtime"] >= report.function("descend")["cumtime"] > 0
    assert report.warns("what came after the checkpoint") == (ending != "pass")


@pytest.mark.parametrize("mode", ["wall", "both"])
def test_a_checkpoint_does_not_bring_the_programs_next_full_collection_nearer(mode, tmp_path):
    """One is due when enough objects have reached the oldest generation."""
    source = f"""{SAVE}
    import gc
    exec(compile("".join(f"def made_{{number}}(): pass\\n" for number in range(10_000)), "made.py", "exec"))
    gc.freeze()
    oldest = [0]
    gc.callbacks.append(lambda phase, details: oldest.append(len(gc.get_objects(2))))
    for number in range(10_000):
        globals()[f"made_{{number}}"]()
    save()
    print("most", max(oldest))
    """
    assert int(profile_program(mode, tmp_path, source).stdout.split()[1]) < 2_000


def test_past_the_limit_generated_functions_share_a_row_and_leave_room_for_others(tmp_path):
    source = """
        for number in range(10_500):
            names = {}
            exec(f"def made_{number}(): pass", names)
            names[f"made_{number}"]()
        def late(): pass
        late()
    """
    report = profile_program("both", tmp_path, source, "--no-builtins").report()
    made = [row for row in report["functions"] if row["name"].startswith("made_")]
    assert len(made) < 10_000 and len(made) + report.calls("(other functions)") == 10_500
    assert (report.calls("late"), report.warns("10,000 compiled from strings")) == (1, True)
