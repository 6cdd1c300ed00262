"""A Celery worker whose tasks go through each of Celery's states."""
import os

from celery import Celery

app = Celery(broker=os.environ["AMQP_URL"], backend="rpc://")
app.conf.update(task_track_started=True, task_default_queue="python", worker_enable_remote_control=False)


@app.task(name="echo")
def echo(*args, **kwargs):
    return {"args": args, "kwargs": kwargs}


@app.task(name="persevere", bind=True)
def persevere(self):
    self.update_state(state="PROGRESS", meta={"done": 1})
    if self.request.retries == 0:
        raise self.retry(countdown=0)
    return self.request.retries


@app.task(name="refuse")
def refuse():
    raise ValueError("no such card", 7)


@app.task(name="die")
def die():
    os._exit(1)


app.worker_main(["worker", "--concurrency=1", "--loglevel=info", "--without-gossip", "--without-mingle"])
