"""Publishes numbered messages through a named exchange, and connects again after any failure."""

import itertools
import os
import time

import pika
from pika.exceptions import AMQPError

numbers = map(str, itertools.count())
while True:
    try:
        with pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])) as connection:
            channel = connection.channel()
            channel.confirm_delivery()
            for number in numbers:
                # Not mandatory: a message that finds no queue is then confirmed, and counts as lost.
                properties = pika.BasicProperties(correlation_id=number, delivery_mode=pika.DeliveryMode.Persistent)
                channel.basic_publish(os.environ["EXCHANGE"], os.environ["QUEUE"], number, properties)
                print("confirmed", number, flush=True)
                time.sleep(0.05)
    except AMQPError as error:
        print(repr(error), flush=True)
        time.sleep(0.5)
