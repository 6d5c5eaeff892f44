"""What a child process runs to be killed; apart from the tests so that the child can import it."""

import os
import signal
import threading
import time

import iabsim


def run_until_killed(overrides, folder, episodes, share_of_an_episode, scenario="tiny"):
    """SIGKILL strikes so far into the episode, or the checkpoint, that follows `episodes` more."""
    ended_s = []

    def progress(*_):
        ended_s.append(time.perf_counter())
        if len(ended_s) == episodes:
            delay_s = share_of_an_episode * (ended_s[-1] - ended_s[-2])
            threading.Timer(delay_s, os.kill, (os.getpid(), signal.SIGKILL)).start()
        elif len(ended_s) == episodes + 2:  # the timer is late, on a busy machine
            os.kill(os.getpid(), signal.SIGKILL)

    iabsim.run(scenario, overrides, out=folder, resume=True, progress=progress)
