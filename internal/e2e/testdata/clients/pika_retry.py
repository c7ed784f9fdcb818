"""The tutorial's worker, started again whenever it returns or fails."""

import sys
import time

from pika.exceptions import AMQPError

from pika_tutorial import work

while True:
    try:
        work(declare="declare" in sys.argv)
    except AMQPError as error:
        print(repr(error), flush=True)
    # A declare in the moment without a queue would bring the old one back.
    time.sleep(2)
