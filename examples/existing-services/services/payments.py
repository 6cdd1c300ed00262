"""Payments: an RPC server on pika, as in RabbitMQ's tutorial."""
import json
import os
import signal
import time

import pika

# By order id. A real service keeps this in its database.
statuses = {}


def record(order, status):
    statuses[order] = status
    print(f"payments: {order} {status}", flush=True)


def charge(order, cents, card):
    if order in statuses:
        print(f"payments: ignored a repeat for {order}", flush=True)
    else:
        record(order, "declined" if card == "tok_declined" else "charged")
    return {"id": f"ch_{order}", "status": statuses[order], "cents": cents}


def refund(order):
    if statuses.get(order) == "charged":
        record(order, "refunded")
    # A charge that is still on its way must not be taken afterwards.
    return {"status": statuses.setdefault(order, "declined")}


HANDLERS = {"payment.charge": charge, "payment.refund": refund}


def on_request(channel, method, request, body):
    answer = HANDLERS[method.routing_key](**json.loads(body))
    properties = pika.BasicProperties(correlation_id=request.correlation_id)
    channel.basic_publish("", request.reply_to, json.dumps(answer), properties)
    channel.basic_ack(method.delivery_tag)


def serve():
    channel = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])).channel()
    channel.confirm_delivery()
    channel.exchange_declare("commerce", "topic", durable=True)
    channel.queue_declare("payments", durable=True)
    for routing_key in HANDLERS:
        channel.queue_bind("payments", "commerce", routing_key)
    channel.basic_qos(prefetch_count=10)
    channel.basic_consume("payments", on_request)
    print("payments is ready", flush=True)
    channel.start_consuming()


signal.signal(signal.SIGINT, signal.SIG_DFL)
while True:
    try:
        serve()
    except pika.exceptions.AMQPConnectionError as error:
        print(f"payments has no connection: {error!r}", flush=True)
        time.sleep(1)
