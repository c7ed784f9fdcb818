"""A worker in the manner of RabbitMQ's tutorial: it declares its queue, and handles no error."""

import os

import pika


def handle(channel, method, _properties, body):
    print("handled", body.decode(), flush=True)
    channel.basic_ack(method.delivery_tag)


def work(declare):
    with pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])) as connection:
        channel = connection.channel()
        if declare:
            channel.queue_declare(os.environ["QUEUE"], durable=True)
        channel.basic_qos(prefetch_count=1)
        channel.basic_consume(os.environ["QUEUE"], handle)
        channel.start_consuming()


if __name__ == "__main__":
    work(declare=True)
