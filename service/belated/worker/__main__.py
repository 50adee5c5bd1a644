"""The learner process, as `belated serve` starts it. It runs until its standard input closes."""

import logging
import signal

from belated.config import read_config


def main() -> None:
    # Ctrl-C reaches the whole process group, but syncs in flight still need a learner.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.basicConfig(format="%(asctime)s %(levelname)s learner: %(message)s")

    from belated.worker.loop import Worker  # torch takes seconds to import

    worker = Worker(read_config())
    signal.signal(signal.SIGTERM, lambda *_: worker.stop())
    worker.run()


if __name__ == "__main__":
    main()
