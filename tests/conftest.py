import signal


def pytest_configure():
    # A shell's background job ignores these signals, and so would every process that a test stops with them.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
