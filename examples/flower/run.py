"""Run the exchange on this machine's loopback address, with made-up tables, and compare it with a fit on all rows.

python -m venv flower-env && flower-env/bin/pip install -r examples/flower/requirements.txt
flower-env/bin/python examples/flower/run.py
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

import regretopt

SLOPES = {"home": 1.0, "north": 1.1, "south": 0.9, "island": -1.0}


def made_up(site, rng):
    X = rng.standard_normal((20 if site == "home" else 1000, 4))
    y = SLOPES[site] * (X[:, 0] + np.abs(X[:, 1])) + 0.3 * rng.standard_normal(len(X))
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def wait_for(port):
    for _ in range(120):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", int(port))) == 0:
                return
        time.sleep(0.5)
    sys.exit("Flower's SuperLink did not start.")


def exchange(folder):
    port = free_port()
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "FLWR_HOME": str(folder),
        "FLWR_TELEMETRY_ENABLED": "0",
        "FLWR_DISABLE_UPDATE_CHECK": "1",
        "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    }
    (folder / "config.toml").write_text(f'[superlink.loopback]\naddress = "127.0.0.1:{port}"\ninsecure = true\n')
    with ExitStack() as stack:

        def start(program, port, *words):
            words = [program, "--insecure", "--host", "127.0.0.1", "--port", port, *words]
            process = subprocess.Popen(words, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.terminate)

        start("flower-superlink", port)
        wait_for(port)
        for site in list(SLOPES)[1:]:
            table = f"table='{folder / site}.csv'"
            start("flower-supernode", free_port(), "--superlink", f"127.0.0.1:{port}", "--node-config", table)
        config = f"table='{folder / 'home.csv'}' out='{folder / 'model'}'"
        words = ["flwr", "run", Path(__file__).parent, "loopback", "--stream", "--run-config", config]
        subprocess.run(words, env=environment, check=True, timeout=300)
    return regretopt.load(folder / "model")


def main():
    rng = np.random.default_rng(0)
    tables = {site: made_up(site, rng) for site in SLOPES}
    with tempfile.TemporaryDirectory() as name:
        for site, table in tables.items():
            table.to_csv(Path(name, f"{site}.csv"), index=False)
        federated = exchange(Path(name))
    X = pd.concat(tables)
    y = X.pop("y")
    pooled = regretopt.TransferRegressor("home", features=federated.features_)
    pooled.fit(X, y, sample_domain=X.index.get_level_values(0))
    print(f"Largest difference from a fit on all rows: {np.abs(federated.predict(X) - pooled.predict(X)).max():.1e}")


if __name__ == "__main__":
    main()
