"""A Celery application. Its argument is "work" or "publish", and "quorum" may follow."""

import itertools
import os
import sys
import time

from celery import Celery

app = Celery(broker=os.environ["AMQP_URL"])
app.conf.task_default_queue = os.environ["QUEUE"]
app.conf.broker_transport_options = {"confirm_publish": True}
if "quorum" in sys.argv:
    app.conf.task_default_queue_type = "quorum"


@app.task(name="handle")
def handle(number):
    # A worker sends sys.stdout to its log.
    print("handled", number, file=sys.__stdout__, flush=True)


def publish():
    # The process ID keeps these numbers apart from those of an earlier publisher.
    for count in itertools.count():
        number = f"{os.getpid()}-{count}"
        try:
            handle.apply_async([number], task_id=number)
            print("confirmed", number, flush=True)
        except Exception as error:
            print(repr(error), flush=True)
            time.sleep(0.5)
        time.sleep(0.05)


if "publish" in sys.argv:
    publish()
else:
    app.worker_main(["worker", "--concurrency=1"])
