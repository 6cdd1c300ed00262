"""A whole consumer on plain pika and urllib: do the work, report, then acknowledge."""
import json, os, urllib.error, urllib.request
from http.client import HTTPException
import pika

URL = os.environ.get("SHIFTLINE_URL", "http://127.0.0.1:5000")
KEY = os.environ.get("SHIFTLINE_API_KEY")
QUEUE = os.environ.get("QUEUE", "partners")

class Refused(Exception):
    """The service refused the report. The work is done, and another attempt would only repeat it."""

def work(task):
    print(task["addressName"], "for", task["pipelineId"], flush=True)
    return {"handled": task["addressName"]}

def post(path, body):
    request = urllib.request.Request(f"{URL}/api/workflow{path}", body, {"Authorization": f"Bearer {KEY}"} if KEY else {})
    return urllib.request.urlopen(request, timeout=30)

def report(path, task, **fields):
    body = json.dumps({"taskId": task["taskId"], "attempt": task["attempt"], **fields}).encode()
    while True:
        try:
            return json.load(post(path, body))
        except urllib.error.HTTPError as refusal:
            if refusal.code != 429 and refusal.code < 500:
                return json.load(refusal)
        except (OSError, HTTPException):
            pass
        print(f"No answer from {URL} yet: repeating {path}", flush=True)
        connection.sleep(1)  # Unlike time.sleep, this keeps the broker's heartbeats going.

def handle(task):
    result = work(task)
    if task["nextStates"]:
        answer = report("/pipeline/shift", task, pipelineId=task["pipelineId"], toState=task["nextStates"][0], result=result)
    else:
        answer = report("/task/complete", task, result=result)
    if answer["status"] not in (None, "STALE_TASK"):
        raise Refused(answer["error"]["message"])

try:  # A quorum queue drops a message that keeps coming back, so take none with a wrong key.
    post("/task/heartbeat", b"")
except (OSError, HTTPException) as error:
    if getattr(error, "code", None) in (401, 403):
        raise SystemExit(error.read().decode())

connection = pika.BlockingConnection(pika.URLParameters(os.environ.get("AMQP_URL", "amqp://127.0.0.1")))
channel = connection.channel()
channel.queue_declare(QUEUE, durable=True)
channel.basic_qos(prefetch_count=1)
for delivery, _, body in channel.consume(QUEUE):
    task = json.loads(body)
    try:
        handle(task)
    except Exception as error:
        failed = report("/task/fail", task, error={"message": str(error) or repr(error)}, retryable=not isinstance(error, Refused))
        if failed["status"] in ("UNAUTHENTICATED", "FORBIDDEN"):
            raise SystemExit(failed["error"]["message"])
    channel.basic_ack(delivery.delivery_tag)
