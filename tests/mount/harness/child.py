"""Runs a function in another process, for calls that wait, are killed, or race."""

import multiprocessing
import os
import signal

from . import linux

PR_SET_PDEATHSIG = 1
_forking = multiprocessing.get_context("fork")


def shared_number():
    """A number, in `.value`, that a child and its parent both see."""
    return _forking.RawValue("q", 0)


class Child:
    def __init__(self, function, *arguments):
        self._results, sender = _forking.Pipe(duplex=False)
        self._process = _forking.Process(target=self._main, args=(sender, function, arguments))
        self._process.start()
        sender.close()

    @staticmethod
    def _main(sender, function, arguments):
        linux.call("prctl", PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        for handled in (signal.SIGINT, signal.SIGALRM, signal.SIGUSR1):
            signal.signal(handled, lambda *_: None)
        try:
            sender.send((function(*arguments), None))
        except Exception as error:
            sender.send((None, error))

    def running(self):
        return self._process.is_alive()

    def signal(self, number):
        os.kill(self._process.pid, number)

    def wait(self, seconds=60):
        """The exit status, or minus the signal."""
        self._process.join(seconds)
        assert not self.running(), f"the child has not ended after {seconds} s"
        return self._process.exitcode

    def result(self, seconds=60):
        """Returns what the function returned, or raises what it raised."""
        assert self._results.poll(seconds), f"the child has no result after {seconds} s"
        value, error = self._results.recv()
        self.wait()
        if error:
            raise error
        return value


def run_as(uid, function, *arguments):
    """As that user through and through, which a mount made by that user insists on."""
    def become_and_run():
        os.setgroups([])
        os.setresgid(uid, uid, uid)
        os.setresuid(uid, uid, uid)
        return function(*arguments)

    return Child(become_and_run).result()
