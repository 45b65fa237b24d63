"""`make test-live`: starts a real llama.cpp server with a small model on loopback, and runs the `live` tests.

The first run puts llama.cpp (0.9 GB, from conda-forge through micromamba) and the model in `.cache/live/`.
Arguments go on to pytest.
"""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = HERE.parents[1] / ".cache" / "live"
CHECKPOINT = "HuggingFaceTB/SmolLM2-135M-Instruct"


def server_program():
    program = CACHE / "llama" / "bin" / "llama-server"
    if not program.exists():
        if not shutil.which("micromamba"):
            sys.exit("The live tests install llama.cpp with micromamba, which is not on PATH. Install it first.")
        print("Installing llama.cpp...", flush=True)
        create = ["micromamba", "create", "-y", "-q", "-p", CACHE / "llama", "-c", "conda-forge", "llama.cpp=*=cpu*"]
        subprocess.run(create, check=True)
    return program


def model_file():
    model = CACHE / "smollm2-135m-instruct.gguf"
    if not model.exists():
        print(f"Converting {CHECKPOINT}...", flush=True)
        # In a folder of their own, so that the project's environment keeps its pinned versions.
        tools, folder, partial = CACHE / "converter", CACHE / CHECKPOINT.split("/")[1], model.with_suffix(".partial")
        install = [sys.executable, "-m", "pip", "install", "-q", "-U", "--target", tools, "gguf", "huggingface-hub"]
        subprocess.run(install, check=True)
        sys.path.insert(0, str(tools))
        from convert import convert
        from huggingface_hub import hf_hub_download

        for name in ("config.json", "tokenizer.json", "model.safetensors"):
            hf_hub_download(CHECKPOINT, name, local_dir=folder)
        convert(folder, partial)
        partial.rename(model)
    return model


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until_ready(server, url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            return direct.open(f"{url}/health", timeout=5).close()
        except OSError:
            time.sleep(0.2)
    sys.exit(f"llama-server did not start. Its output is in {CACHE / 'server.log'}.")


def main():
    CACHE.mkdir(parents=True, exist_ok=True)
    command = [server_program(), "--model", model_file(), "--chat-template-file", HERE / "chatml-tools.jinja"]
    port = free_port()
    command += f"--host 127.0.0.1 --port {port} --api-key live --offline --no-ui".split()
    command += ["--ctx-size", "8192", "--parallel", "1", "--threads", "1", "--temp", "0", "--n-predict", "96"]
    url = f"http://127.0.0.1:{port}"
    with open(CACHE / "server.log", "w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            wait_until_ready(server, url)
            tests = [sys.executable, "-m", "pytest", "-m", "live", HERE, *sys.argv[1:]]
            return subprocess.call(tests, env=os.environ | {"SOUL_LIVE_URL": url})
        finally:
            server.terminate()


if __name__ == "__main__":
    sys.exit(main())
