"""One round on Flower: the target's site sends a feature map, and each other site answers with a summary."""

import tempfile
import time
from pathlib import Path

from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp

import regretopt
from regretopt.io.tables import read_table

server = ServerApp()
client = ClientApp()


def pack(saveable, **fields) -> RecordDict:
    """The saved file travels as bytes, so its checksum and the guard on small summaries both apply."""
    with tempfile.TemporaryDirectory() as folder:
        saveable.save(path := Path(folder, "sent"))
        return RecordDict({"payload": ConfigRecord({"file": path.read_bytes(), **fields})})


def unpack(message: Message):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "received")).write_bytes(message.content["payload"]["file"])
        return regretopt.load(path)


@client.query()
def summarize(message: Message, context: Context) -> Message:
    path = Path(context.node_config["table"])
    X = read_table(path)
    y = X.pop(message.content["payload"]["y"])
    summary = regretopt.summarize(X, y, features=unpack(message), name=path.stem)
    return Message(pack(summary), reply_to=message)


@server.main()
def fit(grid: Grid, context: Context) -> None:
    config = context.run_config
    X = read_table(config["table"])
    y = X.pop(config["y"])
    features = regretopt.shared_map(X, n_components=16)
    while len(nodes := list(grid.get_node_ids())) < config["sites"]:
        time.sleep(1)
    requests = [Message(pack(features, y=config["y"]), dst_node_id=node, message_type="query") for node in nodes]
    summaries = []
    for reply in grid.send_and_receive(requests):
        if reply.has_error():
            print(f"Node {reply.metadata.src_node_id} sent no summary: {reply.error.reason}")
        else:
            summaries.append(unpack(reply))
    model = regretopt.TransferRegressor(features=features, sources=summaries).fit(X, y)
    model.save(config["out"])
    print(model.report())
