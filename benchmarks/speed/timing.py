"""Timing a call: the best of a few runs, within a limit."""

import multiprocessing
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

MAX_RUNS, REPEAT_SECONDS = 5, 0.7


@dataclass
class Stopwatch:
    """Each method returns the answer and its seconds, or no answer and the time it was given."""

    clock: Callable[[], float]
    longest: float
    our_answer: object = None
    our_seconds: float = 0.0

    def limit(self, multiple):
        """Return how long to wait for a peer to be this many times slower than we are."""
        return min(max(multiple * self.our_seconds, 1.0), self.longest)

    def best(self, call):
        times = []
        while len(times) < MAX_RUNS and sum(times) < REPEAT_SECONDS:
            began = self.clock()
            answer = call()
            times.append(self.clock() - began)
        return answer, min(times)

    def warmed(self, call):
        """Run the call once more if it may have been compiling."""
        began = self.clock()
        answer = call()
        seconds = self.clock() - began
        again = self.best(call)
        return (answer, seconds) if seconds < again[1] else again

    def limited(self, call, multiple):
        """Run the call in a forked process, which a timer ends at the limit."""
        limit, (receiver, sender) = self.limit(multiple), multiprocessing.Pipe(duplex=False)
        timer = signal.ITIMER_PROF if self.clock is time.process_time else signal.ITIMER_REAL

        def run():
            signal.setitimer(timer, limit + REPEAT_SECONDS)
            outcome = self.best(call)
            signal.setitimer(timer, 0)
            sender.send(outcome)

        child = multiprocessing.get_context("fork").Process(target=run)
        child.start()
        sender.close()
        with suppress(EOFError):
            return receiver.recv()
        child.join()
        if child.exitcode not in (-signal.SIGPROF, -signal.SIGALRM):
            raise RuntimeError("The peer failed.")
        return None, limit
