"""Shipping: a Celery worker."""
import os
import sqlite3
from contextlib import closing

from celery import Celery
from celery.signals import worker_ready

app = Celery("shipping", broker=os.environ["AMQP_URL"], backend="rpc://")
app.conf.update(
    task_default_queue="shipping",
    task_acks_late=True,
    broker_transport_options={"confirm_publish": True},
    worker_redirect_stdouts=False,
)


def write(statement, order_id):
    """Whether the statement changed a row. The worker's processes share the database."""
    with closing(sqlite3.connect("shipping.db", isolation_level=None)) as database:
        database.execute("create table if not exists parcels (order_id text primary key, status text)")
        return database.execute(statement, [order_id]).rowcount > 0


def log(changed, order_id, status):
    print(f"shipping: {order_id} {status}" if changed else f"shipping: ignored a repeat for {order_id}", flush=True)


@app.task
def book(order_id):
    log(write("insert or ignore into parcels values (?, 'booked')", order_id), order_id, "booked")
    return {"id": f"parcel_{order_id}"}


@app.task
def cancel(order_id):
    # A booking that is still on its way must not be made afterwards.
    write("insert or ignore into parcels values (?, 'cancelled')", order_id)
    statement = "update parcels set status = 'cancelled' where order_id = ? and status = 'booked'"
    log(write(statement, order_id), order_id, "cancelled")


@app.task
def dispatch(order_id):
    statement = "update parcels set status = 'dispatched' where order_id = ? and status = 'booked'"
    log(write(statement, order_id), order_id, "dispatched")


@worker_ready.connect
def announce(**_):
    print("shipping is ready", flush=True)
